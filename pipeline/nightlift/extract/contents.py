"""What a table holds, from one query: rows by hour, rows that cannot be counted, and how times and ids are written."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from nightlift.domain.inventory import DayRows
from nightlift.domain.sums import SkippedRows
from nightlift.errors import DataError
from nightlift.extract.days import DAY, to_day
from nightlift.extract.placeholders import is_placeholder, is_shared, is_zero, may_be_shared
from nightlift.extract.source_table import SourceTable
from nightlift.extract.sql_files import render, text_of
from nightlift.warehouse.connection import Row
from nightlift.warehouse.dialects import NUMBERS, ColumnType

_MANY_MIDNIGHTS = 20  # events that are no coincidence
_MANY_IDS = 20  # rows, of which some would have a separator if their table wrote them
_HOURS = 24
_ZERO = "zero"  # what a row with the unit id 0 may lack, since that is sometimes a placeholder


@dataclass
class Contents:
    """Of the days that were asked for."""

    has_times: bool
    by_hour: defaultdict[date, list[int]] = field(default_factory=lambda: defaultdict(lambda: [0] * _HOURS))
    totals: defaultdict[str, Counter[date]] = field(default_factory=lambda: defaultdict(Counter))  # by column
    # By experiment id, which is empty where the table has none: the rows by day and by what they lack.
    lacking: defaultdict[str, Counter[tuple[date | None, str]]] = field(default_factory=lambda: defaultdict(Counter))
    experiments: set[str] = field(default_factory=set)  # some of them, if the table is meant to hold one
    has_odd_ids: bool = False
    has_grouped_ids: bool = False  # such as 1,000
    zero_is_placeholder: bool = False

    def days(self, table: SourceTable, first: date, last: date) -> dict[date, DayRows]:
        totals = [self.totals[column] for column in table.needs.numbers if column in self.totals]
        return {
            day: DayRows(tuple(by_hour), float(f"{sum(total[day] for total in totals):.9g}"))
            for day, by_hour in sorted(self.by_hour.items())
            if first <= day <= last
        }

    def skipped(self, table: SourceTable, experiment_id: str, first: date, last: date) -> Iterator[SkippedRows]:
        for (day, lacks), rows in self._lacking(table, experiment_id).items():
            if day is None or first <= day <= last:
                yield SkippedRows(day, table.name, lacks, rows)  # type: ignore[arg-type]

    def check(self, table: SourceTable, experiment_id: str) -> None:
        if problem := table.relation.problems.get(experiment_id):
            raise DataError(f"{table.name}: {problem}")
        if (None, "format") in self._lacking(table, experiment_id):
            raise DataError(
                f"{table.name}: {table.needs.time!r} holds values that are not written as 2026-03-01, nor as a time "
                "since 1970; turn it into a date or a timestamp in a query"
            )
        if len(self.experiments) > 1:
            first, *_, last = sorted(self.experiments)
            raise DataError(
                f"{table.name}: single_experiment is set, but {table.experiment!r} holds both {first!r} and {last!r}"
            )
        if self.has_odd_ids and table.joins_numbers:
            raise DataError(
                f"{table.name}: unit ids are numbers in one table, and here are text such as '007', '7.0' or '1,000', "
                "which no number matches; give both the same type and spelling in a query"
            )

    def _lacking(self, table: SourceTable, experiment_id: str) -> Counter[tuple[date | None, str]]:
        return self.lacking[experiment_id if table.experiment_label else ""]


def check_ids_alike(found: Mapping[SourceTable, Contents]) -> None:
    """1,000 never matches 1000. Smaller ids would still match, so the loss would not show."""
    grouped = [table for table, contents in found.items() if contents.has_grouped_ids]
    for table, contents in found.items():
        rows = sum(map(sum, contents.by_hour.values()))
        if grouped and not contents.has_grouped_ids and rows >= _MANY_IDS:
            raise DataError(
                f"{grouped[0].name}: unit ids have thousands separators, as in '1,000', and those of {table.name} do "
                "not; give both the same spelling in a query"
            )


class Survey:
    """The query for one table's contents. `uses` are the ways in which experiments read that same table."""

    def __init__(self, uses: Sequence[SourceTable], first: date, last: date, ids: Collection[str] = ()) -> None:
        self._uses, self._table = uses, uses[0]
        self._first, self._last, self._ids = first, last, ids
        # Only a table of events is totalled. Its text is not, since a cast that fails would stop every experiment.
        self._numbers = {
            column: sql
            for table in uses
            for column, sql in table.numbers.items()
            if not table.variant and (table.relation.kinds[column] in NUMBERS or table.dialect.untyped)
        }

    def sql(self) -> str:
        table, relation = self._table, self._table.relation
        odd_id = grouped_id = None
        if table.unit and any(use.joins_numbers for use in self._uses):
            odd_id = " OR ".join(f"{relation.column(table.unit)} LIKE '{form}'" for form in ("0_%", "%.0", "%,___"))
        if table.unit and table.unit_type not in NUMBERS:
            grouped_id = f"{table.dialect.cast(relation.column(table.unit), 'text')} LIKE '%,___'"
        return render(
            "inventory.sql",
            table.dialect,
            rows=table.between(self._first, self._last, self._ids, uncountable=True),
            clock=table.clock(self._first, self._last),
            lacks=self._lacks(),
            numbers=list(self._numbers.values()),
            odd_id=odd_id,
            grouped_id=grouped_id,
            experiment=table.experiment and relation.label(table.experiment),
            wants_ids=table.is_single and table.experiment,
        )

    def _lacks(self) -> dict[str, str]:
        """By what a row may lack, the condition that it does."""
        table, relation = self._table, self._table.relation
        lacks = {}
        if table.unit:
            lacks["unit_id"] = f"{relation.key(table.unit)} IS NULL"
        if table.variant:
            lacks["variant"] = f"{relation.label(table.variant)} IS NULL"
        if table.needs.is_daily:
            lacks["counts"] = f"{relation.label(table.needs.numbers[0])} IS NULL"  # its units
        if table.unit and table.placeholder:
            lacks["unit_id"] += f" OR {is_placeholder(relation, table.unit, with_zero=False)}"
            lacks[_ZERO] = is_zero(relation, table.unit)
        return lacks

    def run(self) -> Contents:
        table = self._table
        rows = table.relation.warehouse.rows(self.sql())
        was_timed = table.has_times
        contents = Contents(has_times=was_timed and not self._holds_dates(rows))
        contents.zero_is_placeholder = self._many_share_zero(rows)
        is_date = table.clock(self._first, self._last).kind is ColumnType.DATE
        for hour_key, lacks, owner, count, written, _, odd_ids, grouped_ids, first_id, last_id, *totals in rows:
            day, hour = None, 0
            if lacks not in ("time", "format"):
                if is_date:
                    day = to_day(hour_key)
                elif contents.has_times:
                    day, hour = to_day(int(hour_key) // _HOURS), int(hour_key) % _HOURS
                else:
                    day = to_day(int(written) // DAY)
                if not self._first <= day <= self._last:
                    continue
                contents.by_hour[day][hour] += int(count)
                for column, total in zip(self._numbers, totals, strict=True):
                    contents.totals[column][day] += total or 0
            if lacks == _ZERO:
                lacks = "unit_id" if contents.zero_is_placeholder else None
            if lacks:
                contents.lacking[text_of(owner) if table.experiment_label else ""][day, text_of(lacks)] += int(count)
            contents.experiments |= {text_of(name) for name in (first_id, last_id) if name is not None}
            contents.has_odd_ids |= bool(odd_ids)
            contents.has_grouped_ids |= bool(grouped_ids)
        return contents

    def _many_share_zero(self, rows: Sequence[Row]) -> bool:
        zero_rows, all_rows = sum(row[3] for row in rows if row[1] == _ZERO), sum(row[3] for row in rows)
        if not may_be_shared(zero_rows, all_rows):
            return False
        table = self._table
        within = table.between(self._first, self._last, self._ids, uncountable=True)
        unit = table.relation.key(str(table.unit))
        [(ids,)] = table.relation.warehouse.rows(
            f"SELECT COUNT(DISTINCT {unit}) AS ids FROM {within.sql} t WHERE {within.where}"
        )
        return is_shared(zero_rows, all_rows, ids)

    def _holds_dates(self, rows: Sequence[Row]) -> bool:
        """Dates are often stored as midnights, as date_trunc and pandas leave them.

        Taken for times, they would move to another day, and orders would come before their own day's exposures.
        """
        timed = [row for row in rows if row[0] is not None]
        spans = (row[4:6] for row in timed)
        if any(first != last or first % DAY for first, last in spans):
            return False
        # SQLite has no type for dates, so there even a few midnights are dates.
        is_expected = self._table.holds_days or self._table.dialect.untyped
        return is_expected or sum(row[3] for row in timed) >= _MANY_MIDNIGHTS
