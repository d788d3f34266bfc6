"""A time column as seconds and local days. Zone offsets are worked out here, since engines' functions disagree."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from math import ceil
from typing import Literal
from zoneinfo import ZoneInfo

from nightlift.extract.days import DAY, day_number, to_day
from nightlift.warehouse.dialects import NUMBERS, ColumnType, Dialect

_HOUR = 3600  # seconds
# A number is a time since 1970. From 1990 to 2200, its size tells seconds from milliseconds and the finer units.
_TICKS_PER_SECOND = (10**9, 10**6, 10**3, 1)
_EARLIEST_SECONDS = 6 * 10**8
_HAS_OFFSET = "({0} LIKE '%Z' OR {0} LIKE '%:__%+__:__' OR {0} LIKE '%:__%-__:__')"


@cache
def _offsets(zone: str, first: date, last: date) -> tuple[list[int], list[int]]:
    """The instants at which the clocks change, and the offsets before, between and after them."""
    rules = ZoneInfo(zone)

    def offset(instant: int) -> int:
        return int((datetime.fromtimestamp(instant, rules).utcoffset() or timedelta()).total_seconds())

    midnights = range((day_number(first) - 2) * DAY, (day_number(last) + 3) * DAY, DAY)
    changes, offsets = [], [offset(midnights[0])]
    for midnight in midnights:
        if offset(midnight) != offsets[-1]:
            changes.append(next(t for t in range(midnight - DAY, midnight + 1, 60) if offset(t) != offsets[-1]))
            offsets.append(offset(midnight))
    return changes, offsets


def _shifted(seconds: str, sign: Literal["+", "-"], zone: str, span: tuple[date, date]) -> str:
    """ "+" turns an instant into the zone's wall clock, and "-" turns that back. A repeated hour is its first."""
    changes, offsets = _offsets(zone, *span)
    if not changes:
        return f"({seconds} {sign} {offsets[0]})" if offsets[0] else seconds
    cases = " ".join(
        f"WHEN {seconds} < {change + (max(before, after) if sign == '-' else 0)} THEN {before}"
        for change, before, after in zip(changes, offsets, offsets[1:], strict=False)
    )
    return f"({seconds} {sign} CASE {cases} ELSE {offsets[-1]} END)"


@dataclass(frozen=True)
class Clock:
    """Properties are SQL. Offsets are right within `span`, and near enough outside it."""

    dialect: Dialect
    column: str
    kind: ColumnType
    zone: str  # the project's
    naive_zone: str
    span: tuple[date, date]
    has_times: bool  # False for dates, which are local days already

    @property
    def written(self) -> str:
        """Seconds since 1970, before any zone is applied. It is NULL for a value that is no time."""
        dialect, column = self.dialect, self.column
        if dialect.untyped:
            return f"(CASE WHEN {self._is_number} THEN {self._from_number} ELSE {dialect.naive.format(column)} END)"
        if self.kind in NUMBERS:
            return self._from_number
        if self.kind is ColumnType.TEXT:
            day = dialect.date.format(dialect.cast(column, "date"))
            return f"(CASE WHEN {column} LIKE '____-__-__' THEN {day} END)"
        patterns = {ColumnType.DATE: dialect.date, ColumnType.INSTANT: dialect.instant}
        return patterns.get(self.kind, dialect.naive).format(column)

    @property
    def _is_number(self) -> str:
        return f"TYPEOF({self.column}) IN ('integer', 'real')"

    @property
    def _from_number(self) -> str:
        number = self.dialect.cast(self.column, "double")
        cases = (
            f"WHEN {self.column} >= {_EARLIEST_SECONDS * ticks} THEN {number} / {ticks}" for ticks in _TICKS_PER_SECOND
        )
        return f"(CASE {' '.join(cases)} END)"

    @property
    def seconds(self) -> str:
        if not self.has_times or self.kind in (ColumnType.INSTANT, *NUMBERS):
            return self.written
        instant = _shifted(self.written, "-", self.naive_zone, self.span)
        if self.dialect.untyped and instant != self.written:
            has_zone = f"{self._is_number} OR {_HAS_OFFSET.format(self.column)}"
            return f"(CASE WHEN {has_zone} THEN {self.written} ELSE {instant} END)"
        return instant

    @property
    def day(self) -> str:
        return self._whole(self._local_seconds, DAY)

    @property
    def _local_seconds(self) -> str:
        if self.kind is ColumnType.NAIVE and self.naive_zone == self.zone:
            return self.written
        return self._in_zone(self.seconds)

    def day_of(self, seconds: str) -> str:
        return self._whole(self._in_zone(seconds), DAY)

    def _in_zone(self, seconds: str) -> str:
        return _shifted(seconds, "+", self.zone, self.span) if self.has_times else seconds

    def _whole(self, seconds: str, length: int) -> str:
        return self.dialect.floor.format(f"{seconds} / {length}")

    def start_of(self, day: date) -> int:
        """In `seconds`."""
        return int(datetime.combine(day, time(), ZoneInfo(self.zone) if self.has_times else UTC).timestamp())

    @property
    def key(self) -> str:
        """The day, for grouping. A date serves as it is, which any engine can do."""
        return self.column if self.kind is ColumnType.DATE else self.day

    def key_of(self, day: date) -> str:
        if self.kind is ColumnType.DATE:
            return self.dialect.cast(self.dialect.day(day), "date")
        return str(day_number(day))

    @property
    def hour_key(self) -> str:
        """Local hours since 1970, or a date as it is."""
        return self.column if self.kind is ColumnType.DATE else self._whole(self._local_seconds, _HOUR)

    def extreme(self, aggregate: Literal["MIN", "MAX"], column: str) -> str:
        """The earliest or latest `written` of a group, in a query that has this column under another name."""
        if self.kind is ColumnType.DATE:
            return "0"
        if self.kind in (ColumnType.NAIVE, ColumnType.INSTANT):
            # Timestamps sort by time, which spares converting each of them.
            return replace(self, column=f"{aggregate}({column})").written
        return f"{aggregate}({replace(self, column=column).written})"

    @property
    def missing(self) -> str:
        if self.kind in NUMBERS:
            return f"({self.column} IS NULL OR {self.column} < {_EARLIEST_SECONDS})"
        return f"{self.written if self.kind is ColumnType.TEXT else self.column} IS NULL"

    @property
    def unreadable(self) -> str | None:
        if self.kind in NUMBERS:
            return f"{self.column} <> 0 AND {self.missing}"
        return f"{self.column} <> '' AND {self.missing}" if self.kind is ColumnType.TEXT else None

    def near(self, first: date, last: date) -> str:
        """A test on the bare column, so that partitions and indexes help. It allows for any session's zone."""
        before, after = (0, 0) if self.kind is ColumnType.DATE else (12 * _HOUR, 14 * _HOUR)
        low = (self.start_of(first) - before) // DAY
        high = ceil((self.start_of(last + timedelta(1)) + after) / DAY)
        ranges: list[tuple[object, object]] = []
        if self.kind not in NUMBERS:
            literal = "'{}'".format if self.kind is ColumnType.TEXT else self.dialect.day
            ranges.append((literal(to_day(low)), literal(to_day(high))))
        if self.kind in NUMBERS or self.dialect.untyped:
            ranges += [(low * DAY * ticks, high * DAY * ticks) for ticks in _TICKS_PER_SECOND]
        return "(" + " OR ".join(f"{self.column} >= {start} AND {self.column} < {end}" for start, end in ranges) + ")"
