"""Turns a counting query's rows into checked and sorted sums."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any, NamedTuple

from nightlift.domain.sums import BASIC_SUMS, CROSSOVERS, EXPOSURES, MAX_VARIANTS, DaySums
from nightlift.errors import DataError
from nightlift.settings.experiment import Experiment

MAX_LEVELS = 500  # of one segment on one day
UNDATED = date(2000, 1, 1)  # the day of every row in a table that has none
# The last digits of a sum depend on the order in which an engine added. Products with covariates cancel more.
_BASIC_DIGITS, _OTHER_DIGITS = ".12g", ".9g"
_DUST = 1e-9  # what amounts that cancel can leave


class SumColumn(NamedTuple):
    outcome: str
    name: str
    sql: str


class Group(NamedTuple):
    """The units that a result row is about. `cut` is 0 for all of them, and otherwise a segment's position."""

    day: date
    variant: str
    phase: int | None
    since: int
    cut: int
    level: str


def steady(value: float, digits: str = _BASIC_DIGITS, dust: float = _DUST) -> float:
    """The nudge moves sums of cents off the half-way points, where the last bit would decide."""
    if value.is_integer() and -1e9 < value < 1e9:
        return value + 0.0  # without the sign of a negative zero
    return float(format(value * (1 + 2**-44), digits)) if abs(value) > dust else 0.0


def _dust_among(values: Sequence[Any]) -> float:
    """Where the amounts themselves are tiny, their squares are tinier still, and must not be taken for dust."""
    sizes = [abs(float(value)) for value in values if value]
    return _DUST * min([1, *(size for size in sizes if size > _DUST)])


class ResultRows:
    """Gathers one experiment's sums."""

    def __init__(self, experiment: Experiment, columns: Sequence[SumColumn]) -> None:
        self._experiment = experiment
        self._phase_starts = experiment.phase_starts
        self._zeros: dict[str, dict[str, float]] = {}
        for column in columns:
            self._zeros.setdefault(column.outcome, {})[column.name] = 0.0
        self._segmented = {EXPOSURES, *(name for name, outcome in experiment.outcomes.items() if outcome.is_primary)}
        self._sums: dict[Group, dict[str, dict[str, float]]] = defaultdict(self._all_zeros)

    def _all_zeros(self) -> dict[str, dict[str, float]]:
        return {outcome: zeros.copy() for outcome, zeros in self._zeros.items()}

    def add(self, group: Group, columns: Sequence[SumColumn], values: Sequence[Any]) -> None:
        if group.phase == bisect_right(self._phase_starts, group.day) - 1:
            group = group._replace(phase=None)
        by_outcome = self._sums[group]
        for (outcome, name, _), value in zip(columns, values, strict=False):
            if number := float(value or 0):
                digits = _BASIC_DIGITS if name in BASIC_SUMS else _OTHER_DIGITS
                by_outcome[outcome][name] = steady(
                    number, digits, _DUST if abs(number) > _DUST else _dust_among(values)
                )

    def rows(self) -> list[DaySums]:
        rows = []
        segments = ["", *self._experiment.segments]
        for (day, variant, phase, since, cut, level), by_outcome in self._sums.items():
            kept = self._of_segment(by_outcome) if cut else by_outcome
            has_units = any(kept[EXPOSURES].values())
            for outcome, sums in kept.items():
                # Zeros are kept beside the units, where they show which sums the source gives.
                if sums and (has_units or any(sums.values())):
                    rows.append(DaySums(outcome, day, variant, sums, phase, since, segments[cut], level))
        check_variants({row.variant for row in rows})
        if self._experiment.segments:
            _check_levels(rows)
        return sorted(rows, key=DaySums.key)

    def _of_segment(self, by_outcome: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
        """A segment keeps only the basic sums, of the exposures and the primary outcome."""
        return {
            outcome: {name: value for name, value in sums.items() if name in BASIC_SUMS and name != CROSSOVERS}
            for outcome, sums in by_outcome.items()
            if outcome in self._segmented
        }


def place(day: date, variant: str) -> str:
    return f"variant {variant!r}" if day == UNDATED else f"{day}, variant {variant!r}"


def check_variants(variants: Iterable[str]) -> None:
    names = list(variants)
    if len(names) > MAX_VARIANTS:
        examples = ", ".join(map(repr, sorted(names[:1000])[:3]))
        raise DataError(
            f"there are more than {MAX_VARIANTS} variants ({examples}, ...); is the right column mapped as variant?"
        )


def _check_levels(rows: Iterable[DaySums]) -> None:
    levels = {(row.day, row.segment, row.level) for row in rows if row.outcome == EXPOSURES}
    for (_, segment), found in Counter((day, segment) for day, segment, _ in levels).items():
        if found > MAX_LEVELS:
            raise DataError(
                f"the segment {segment!r} has more than {MAX_LEVELS} levels in a day; group them more coarsely"
            )
