"""All that is decided about an experiment before its days are read."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import NamedTuple

from nightlift.domain.calendar import days_between
from nightlift.domain.inventory import Inventory
from nightlift.domain.state import ExperimentState, Gap, SeenRows
from nightlift.domain.sums import EXPOSURES, Cap
from nightlift.extract.definition import Definitions
from nightlift.extract.extractor import Extractor, Request
from nightlift.settings.experiment import Experiment
from nightlift.settings.project import Project
from nightlift.sync.caps import cap_keys, pinned_caps
from nightlift.sync.damage import SourceDamage
from nightlift.sync.due import Evidence, Reason, days_due, is_full_read_due
from nightlift.sync.gaps import accepting, changed_days, days_lacking, find_gaps
from nightlift.sync.lookback import history_sizes


class BackfillRequest(NamedTuple):
    days: Sequence[date]
    force: bool = False  # they replace what is stored, whatever the source has lost


@dataclass(frozen=True)
class ReadPlan:
    project: Project
    experiment: Experiment
    state: ExperimentState
    through: date
    backfill: BackfillRequest | None
    inventory: Inventory
    seen: SeenRows
    gaps: Sequence[Gap]
    history: Mapping[str, tuple[float, ...]]
    caps: Mapping[str, Cap]  # the measured ones
    definitions: Definitions
    due: Mapping[date, Reason]
    is_full: bool  # every day that could be read again is due

    @property
    def forced(self) -> Collection[date]:
        return self.backfill.days if self.backfill and self.backfill.force else ()

    @property
    def outcomes(self) -> tuple[str, ...]:
        return EXPOSURES, *self.experiment.outcomes

    def is_comparable(self, outcome: str, day: date) -> bool:
        """Whether the day is stored under today's definition."""
        stored = self.state.days.get(outcome, {}).get(day)
        return stored is not None and stored.basic == self.definitions.of(outcome, day).basic

    def request(self) -> Request:
        return Request(self.experiment, min(self.due), max(self.due), self.caps)

    def table_days(self) -> list[date]:
        """The days of the source's tables that the reading takes in."""
        return _with_open_windows(self.experiment, self.due, self.through)

    def widened(self) -> "ReadPlan":
        every: dict[date, Reason] = dict.fromkeys(self.experiment.days_through(self.through), "full read")
        return replace(self, due=every | dict(self.due), is_full=True)


def plan_reading(
    project: Project,
    experiment: Experiment,
    state: ExperimentState,
    seen: SeenRows,
    inventory: Inventory,
    extractor: Extractor,
    through: date,
    backfill: BackfillRequest | None,
) -> ReadPlan:
    """The extractor is used only to measure a cap. Raises DataError if that fails."""
    forced = _with_open_windows(experiment, backfill.days, through) if backfill and backfill.force else []
    if forced:
        seen = accepting(inventory, seen, forced, experiment.start)
    gaps = [gap for gap in find_gaps(experiment, inventory, seen, state, through) if gap.day not in forced]
    is_whole_backfill = backfill is not None and backfill.days == experiment.days_through(through)

    keys = cap_keys(project, experiment)
    # Without a record of the tables, only the reading can show whether they have lost days.
    may_have_lost_days = any(gap.kind != "unloaded" for gap in gaps) or bool(state.kept_window and not seen)
    caps = pinned_caps(keys, state, has_lost_days=may_have_lost_days, is_whole_backfill=is_whole_backfill)
    if keys.keys() - caps.keys():
        is_whole = not any(gap.is_awaited for gap in gaps)
        measured = extractor.measure_caps(experiment, through).items()
        caps = {name: cap._replace(settled=cap.settled and is_whole) for name, cap in measured if name in keys} | caps

    lacking = days_lacking(gaps)
    returned = days_lacking(gap for gap in state.gaps if gap.table in inventory.tables) - lacking
    history = history_sizes(project, experiment, inventory)
    evidence = Evidence(
        damage=SourceDamage(experiment, inventory, gaps, state.unit) if gaps else None,
        changed={*changed_days(experiment, inventory, seen, gaps, through), *returned},
        history=history,
        used_by=inventory.used_by,
        days_build_on_earlier=inventory.days_build_on_earlier,
    )
    definitions = Definitions(project, experiment, caps)
    due = days_due(experiment, definitions, state, evidence, through, backfill.days if backfill else None)
    is_full = is_whole_backfill if backfill else is_full_read_due(experiment, state, through)
    is_full |= len(due) == len(experiment.days_through(through))
    return ReadPlan(
        project, experiment, state, through, backfill, inventory, seen, gaps, history, caps, definitions, due, is_full
    )


def _with_open_windows(experiment: Experiment, days: Collection[date], through: date) -> list[date]:
    """The last day of exposure brings with it the later days on which events still count."""
    last = experiment.exposed_through(through)
    later = days_between(last + timedelta(1), experiment.counted_through(through)) if last in days else []
    return [*days, *later]
