"""Questions about ids, whose answers say whether the counts can be right."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from nightlift.domain.sums import ANY, DENOMINATOR, DENOMINATOR_HISTORY, EXPOSURES, HISTORY, UNITS, DaySums
from nightlift.errors import DataError
from nightlift.extract.days import to_day
from nightlift.extract.event_tables import EventTable
from nightlift.extract.events import REPEAT_DAYS, EventsQuery
from nightlift.extract.request import Request
from nightlift.extract.source_table import SourceTable
from nightlift.extract.sql_files import render

# The orders are line items when more than this share of ids, and at least this many, carry several prices.
_LINE_ITEM_SHARE, _LINE_ITEM_IDS = 0.05, 3
# Ids that look alike may fail to match by chance in a young test, so it then takes more of them to say so.
_FEWEST_IDS, _FEWEST_ALIKE_EXPOSED, _FEWEST_ALIKE_WITH_EVENTS = 5, 1000, 20


class OrderIds(NamedTuple):
    """By day: the ids, those with several prices, and those that may have come twice."""

    by_day: Mapping[date, Sequence[int]]

    @property
    def may_repeat(self) -> bool:
        return any(repeated for _, _, repeated in self.by_day.values())

    def check(self, first: date, last: date) -> None:
        days = [counts for day, counts in self.by_day.items() if first <= day <= last]
        ids, several = sum(counts[0] for counts in days), sum(counts[1] for counts in days)
        if several >= _LINE_ITEM_IDS and several > _LINE_ITEM_SHARE * ids:
            raise DataError(
                f"orders: {several:,} of {ids:,} order ids carry several positive amounts, so the table holds line "
                "items, and two lines of the same price would count once. Map order_id to the line's own id, as in "
                'columns = { order_id = "line_id" }'
            )


def order_ids_sql(orders: EventTable, first: date, last: date, *, only_whether: bool = False) -> str:
    table, relation = orders.table, orders.table.relation
    first -= timedelta(REPEAT_DAYS)
    return render(
        "order_ids.sql",
        table.dialect,
        only_whether=only_whether,
        rows=table.between(first, last),
        clock=table.clock(first, last),
        order_id=relation.key(str(orders.order_id)),
        unit=relation.key(str(table.unit)),
        amount=table.numbers[orders.order_amount] if orders.order_amount else "0",
    )


def read_with_order_ids(
    query: EventsQuery, requests: Sequence[Request], through: date
) -> list[list[DaySums] | DataError]:
    """Looks at the order ids first. Removing repeats is costly, and most tables have none."""
    warehouse, days = query.table.relation.warehouse, query.event_days(requests, through)
    [(further_rows,)] = warehouse.probe(order_ids_sql(query.orders, *days, only_whether=True))
    rows = warehouse.probe(order_ids_sql(query.orders, *days)) if further_rows else []
    ids = OrderIds({to_day(day): [int(count) for count in counts] for day, *counts in rows})
    answers = (query if ids.may_repeat else query.without_repeats()).read(requests, through)
    for position, (experiment, *_) in enumerate(requests):
        try:
            ids.check(experiment.start, experiment.counted_through(through))
        except DataError as error:
            answers[position] = error
    return answers


def unmatched_tables(query: EventsQuery, rows: Sequence[DaySums], first: date, last: date) -> dict[str, str]:
    """By outcome, its table if no id there is an exposure's. The warehouse is asked only if the sums show no match."""
    if not any(row.sums[UNITS] for row in rows if row.outcome == EXPOSURES):
        return {}
    numerators = {row.outcome for row in rows if row.sums.get(ANY) or row.sums.get(HISTORY)}
    denominators = {row.outcome for row in rows if row.sums.get(DENOMINATOR) or row.sums.get(DENOMINATOR_HISTORY)}
    matched = {query.table, *(query.tables_of(outcome)[0] for outcome in numerators)}
    matched |= {query.tables_of(outcome)[-1] for outcome in denominators}
    unmatched = [table for table in query.tables if table not in matched and _never_match(query, table, first, last)]
    return {
        outcome: table.name for table in unmatched for outcome in query.measures if table in query.tables_of(outcome)
    }


def _never_match(query: EventsQuery, table: SourceTable, first: date, last: date) -> bool:
    sides = {
        side: {"unit": query.unit_key(each), "rows": each.between(first - timedelta(each.history_days), last)}
        for side, each in (("exposures", query.table), ("events", table))
    }
    [row] = table.relation.warehouse.probe(render("matching_ids.sql", table.dialect, **sides))
    in_both, exposed, first_exposed, last_exposed, with_events, first_with_events, last_with_events = row
    if in_both or min(exposed or 0, with_events or 0) < _FEWEST_IDS:
        return False
    look_alike = first_exposed <= last_with_events and first_with_events <= last_exposed
    return not look_alike or (exposed >= _FEWEST_ALIKE_EXPOSED and with_events >= _FEWEST_ALIKE_WITH_EVENTS)
