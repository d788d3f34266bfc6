"""All that was published of one experiment, and each restatement, run by run."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import Connection, func, select

from nightlift.domain.report_input import Restatement
from nightlift.domain.result import Status
from nightlift.store.journal import in_utc
from nightlift.store.published import headline_in
from nightlift.store.schema import restated_verdicts, restatements, results, runs
from nightlift.store.versions import runs_with_versions


@dataclass(frozen=True)
class PublishedResult:
    """Its figures are of the leading treatment, and are left out under `do_not_trust`."""

    through: date
    status: Status
    chosen_variant: str | None
    primary_metric: str
    margin: float | None
    units: int
    leading_variant: str | None
    prob_beat_control: float | None
    prob_within_margin: float | None
    lift: float | None
    weekly_gain: float | None


@dataclass(frozen=True)
class HistoryEntry:
    run_id: int
    job: str
    date: date
    started_at: datetime
    result: PublishedResult | None
    restatements: list[Restatement]
    verdict_restated_from: Status | None
    can_be_undone: bool


def load_history(connection: Connection, name: str) -> list[HistoryEntry]:
    """Oldest first. Runs that neither published nor changed anything are left out."""
    undoable = runs_with_versions(connection, name)
    with connection.begin():
        published, changes = _results_by_run(connection, name), _restatements_by_run(connection, name)
        flips = connection.execute(select(restated_verdicts).where(restated_verdicts.c.experiment == name))
        restated_from = {flip.run_id: flip.status_before for flip in flips}
        run_ids = undoable | published.keys() | changes.keys()
        found = connection.execute(select(runs).where(runs.c.run_id.in_(run_ids)).order_by(runs.c.run_id)).all()
    return [
        HistoryEntry(
            run_id=run.run_id,
            job=run.job,
            date=run.through,
            started_at=in_utc(run.started_at),
            result=published.get(run.run_id),
            restatements=changes[run.run_id],
            verdict_restated_from=restated_from.get(run.run_id),
            can_be_undone=run.run_id in undoable,
        )
        for run in found
    ]


def _results_by_run(connection: Connection, name: str) -> dict[int, PublishedResult]:
    all_units = func.sum(results.c.units).over(partition_by=results.c.run_id).label("all_units")
    published = {}
    for row in connection.execute(select(results, all_units).where(results.c.experiment == name)):
        if row.leading_variant in (None, row.variant):
            said = headline_in(row)
            published[row.run_id] = PublishedResult(
                through=row.through,
                status=row.status,
                chosen_variant=row.chosen_variant,
                primary_metric=row.primary_metric,
                margin=row.margin,
                units=int(row.all_units),
                leading_variant=said.variant,
                prob_beat_control=row.prob_beat_control if said.variant else None,
                prob_within_margin=row.prob_within_margin if said.variant else None,
                lift=said.lift,
                weekly_gain=said.weekly_gain,
            )
    return published


def _restatements_by_run(connection: Connection, name: str) -> defaultdict[int, list[Restatement]]:
    changes = defaultdict(list)
    found = connection.execute(select(restatements).where(restatements.c.experiment == name))
    for _, run_id, day, variant, _, *change in sorted(found):
        changes[run_id].append(Restatement(day, variant, *change))
    return changes
