"""Runs of days."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import groupby, pairwise

WEEK = 7  # days
_BUSY_DAY = 30  # with this many units on a day, the next does not lack rows by chance


def days_between(first: date, last: date) -> list[date]:
    """Both ends are included."""
    return list(map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1)))


def spans(days: Sequence[date]) -> list[tuple[date, date]]:
    """Sorted days as runs of consecutive ones, each given by its first and last."""
    runs: list[tuple[date, date]] = []
    # Within a run, a day less its position is always the same date.
    for _, positions in groupby(range(len(days)), lambda position: days[position] - timedelta(position)):
        run = [days[position] for position in positions]
        runs.append((run[0], run[-1]))
    return runs


def period_days(days: Sequence[date], units: float) -> int:
    """How many days a row stands for: 7 in a table with a row for each week. `days` are the sorted ones with rows."""
    shortest = min(((later - day).days for day, later in pairwise(days)), default=1)
    is_regular = shortest >= WEEK or len(days) > 2
    return shortest if is_regular and units >= _BUSY_DAY * len(days) else 1
