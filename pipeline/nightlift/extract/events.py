"""Units with ids: exposures joined to events in the warehouse, as `sql/events.sql` does it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from datetime import date, timedelta
from fractions import Fraction
from typing import Any, NamedTuple, Self

from nightlift.domain.sums import LARGEST
from nightlift.extract.clock import Clock
from nightlift.extract.days import DAY, day_number
from nightlift.extract.event_sums import DELAY, EventSums
from nightlift.extract.event_tables import EventTable, UnitTables
from nightlift.extract.request import Request
from nightlift.extract.results import SumColumn
from nightlift.extract.rules import NOT_FINITE
from nightlift.extract.source_query import SourceQuery, cap_amounts
from nightlift.extract.source_table import SourceTable
from nightlift.extract.sql_files import render
from nightlift.extract.variables import covariate_columns, number_outcomes
from nightlift.settings.experiment import Experiment
from nightlift.warehouse.dialects import ColumnType

REPEAT_DAYS = 28  # before the start, in which an order that comes again later is still recognised
_PLACEHOLDER_ROWS = 4  # an order id on this many rows, of more than one unit, is no id
_ONE_DAY = timedelta(1)
_PLAN_DAYS = ("start_day", "first_day", "last_day", "last_event_day")  # each unit carries those of its slot
_UNIT_COLUMNS = ("slot", "unit_key", "is_planned", "arm", "phase", "entry_day", "start_day")
_NEVER = 10**11  # seconds since 1970


class _Slot(NamedTuple):
    position: int  # of its request
    request: Request
    since: int  # the phase from which it counts

    @property
    def started(self) -> date:
        return self.request.experiment.phase_starts[self.since]

    @property
    def first(self) -> date:
        return max(self.request.first, self.started)


class EventsQuery(SourceQuery):
    has_unit_ids = True

    def __init__(self, tables: UnitTables, experiment: Experiment) -> None:
        """`experiment` is any one of those that share the query."""
        self.unit_tables, self.table, self.unit = tables, tables.exposures, tables.unit
        self._shared = experiment
        self.measures = {
            name: [tables.table_of(measure).measures[measure] for measure in outcome.measures]
            for name, outcome in experiment.outcomes.items()
        }
        self.rules = {NOT_FINITE.on(column): self.table for column in tables.covariates}
        self.rules |= {rule: events.table for events in tables.events for rule in events.rules}
        self._may_repeat = True
        self._outcomes = number_outcomes(experiment, self.measures, has_history=tables.has_history, has_ids=True)
        self._sums = EventSums(self._outcomes, len(tables.covariates), experiment.lookback_days)
        self._parts = list(self._sums.parts.values())
        self.columns = [column for part in self._parts for column in part]

    @property
    def tables(self) -> Sequence[SourceTable]:
        return list(dict.fromkeys([self.table, *(events.table for events in self.unit_tables.events)]))

    @property
    def orders(self) -> EventTable:
        """The source's own table of events."""
        return self.unit_tables.events[0]

    def without_repeats(self) -> Self:
        """The same query, for orders of which none is known to have come twice."""
        query = copy(self)
        query._may_repeat = False
        return query

    def tables_of(self, outcome: str) -> Sequence[SourceTable]:
        measures = self._shared.outcomes[outcome].measures
        return list(dict.fromkeys(self.unit_tables.table_of(measure).table for measure in measures))

    def unit_key(self, table: SourceTable) -> str:
        """Integers are quicker as they are, if every table has them."""
        are_integers = all(each.unit_type is ColumnType.INTEGER for each in self.tables)
        return (table.relation.key if are_integers else table.relation.label)(str(table.unit))

    def slots(self, requests: Sequence[Request]) -> Mapping[Any, Sequence[tuple[int, int]]]:
        return {number: [(slot.position, slot.since)] for number, slot in enumerate(_slots(requests))}

    def sums_in(self, values: Sequence[Any]) -> tuple[Sequence[SumColumn], Sequence[Any]]:
        part, *sums = values
        return self._parts[part], sums

    def sql(self, requests: Sequence[Request], through: date) -> str:
        dialect = self.table.dialect
        return render(
            "events.sql",
            dialect,
            **self._steps(requests, through),
            parts=self._sums.parts,
            combined=_combined,
            double=lambda sql: dialect.cast(sql, "double"),
            limit=self.limit(requests),
        )

    def percentile_sql(self, request: Request, measure: str, share: Fraction, through: date) -> str:
        experiment, dialect = request.experiment, self.table.dialect
        outcome, numbered = next((o, each) for o in self._outcomes for each in o.measures if each.name == measure)
        counts, amount = numbered.counts_column, numbered.amount_column
        if request.first >= experiment.start:
            steps = self._steps([request], through)
            steps["counted"] = self._sums.condition(outcome, "counted")
            steps["last_day"] = _last_event_day(request, through) if outcome.outcome.window_days else request.last
            return render("cap.sql", dialect, **steps, basis="first_week", counts=counts, amount=amount, share=share)
        # Totals grow with time, so they are taken over whole periods as long as those that the test will count.
        days = outcome.outcome.window_days or (experiment.planned_end - experiment.start).days + 1
        periods = -((request.first - experiment.start).days // days)
        first = experiment.start - timedelta(periods * days)
        return render(
            "cap.sql",
            dialect,
            **self._events(first, request.last, [experiment.id]),
            basis="before_start",
            first_day=first,
            last_day=request.last,
            period=dialect.floor.format(f"({day_number(experiment.start) - 1} - e.event_day) / {days}.0"),
            counts=counts,
            amount=amount,
            share=share,
        )

    def event_days(self, requests: Sequence[Request], through: date) -> tuple[date, date]:
        """The first and last day of events that can count for these requests."""
        start = min(request.experiment.start for request in requests)
        return start, max(_last_event_day(request, through) for request in requests)

    def _steps(self, requests: Sequence[Request], through: date) -> dict[str, Any]:
        """What the steps from the plan to each unit's days need."""
        table, tables, slots = self.table, self.unit_tables, _slots(requests)
        ids = [request.experiment.id for request in requests]
        start = min(request.experiment.start for request in requests)
        first, last = min(request.first for request in requests), max(request.last for request in requests)
        clock = table.clock(start, last)
        is_resumed = any(slot.first > slot.started for slot in slots)
        # Where a CTE is run again at each use, picking out the units that matter costs more scans than it saves.
        picks_units = is_resumed and not table.dialect.repeats_ctes
        caps = [each.cap_column for outcome in self._outcomes for each in outcome.measures if each.is_capped]
        segments = [f"segment_{number}" for number, _ in enumerate(tables.segments, 1)]
        same_experiment = self.orders.table.experiment_label is not None
        changes = max(len(request.experiment.split_changes) for request in requests)
        plan = [self._plan_row(number, slot, clock, changes, through) for number, slot in enumerate(slots)]
        return self._events(*self.event_days(requests, through), ids) | {
            "plan": plan,
            "clock": clock,
            "plan_columns": [*_PLAN_DAYS, *caps, *(["experiment_id"] if same_experiment else [])],
            "unit_columns": [*_UNIT_COLUMNS, *segments, *covariate_columns(len(tables.covariates)), *caps],
            "all_rows": table.between(start, last, ids),
            "recent_rows": table.between(first, last, ids),
            "picks_units": picks_units,
            "first_day": first,
            "history_tables": self._history_tables(requests),
            "same_experiment": same_experiment,
            "delay": DELAY,
            "experiment": table.experiment_label,
            "unit": self.unit_key(table),
            "variant": table.relation.label(str(table.variant)),
            "segments": [table.relation.label(column) for column in tables.segments],
            "covariates": [table.numbers[column] for column in tables.covariates],
            "covariate_fault": self._covariate_fault(),
            "exposure_conditions": self._not_excluded(clock),
            "planned_variants": self._planned_variants(slots),
            "phase_at": lambda time: _phase_at(time, changes),
            "window_seconds": (self._shared.window_days or 0) * DAY,
            "history_totals": self._sums.history_totals,
            "running_totals": self._sums.running_totals,
            "window_totals": self._sums.window_totals,
        }

    def _plan_row(self, number: int, slot: _Slot, clock: Clock, changes: int, through: date) -> dict[str, object]:
        request, experiment, dialect = slot.request, slot.request.experiment, self.table.dialect
        row: dict[str, object] = {
            "slot": number,
            "experiment_id": self._exact(experiment.id),
            "started": clock.start_of(slot.started),
            "read_from": clock.start_of(slot.first),
            # The further day allows for a change of the clocks.
            "long_ago": clock.start_of(slot.first - timedelta(self._sums.timed_days + 1)),
            "read_until": clock.start_of(request.last + _ONE_DAY),
            "start_day": day_number(experiment.start),
            "first_day": day_number(slot.first),
            "last_day": day_number(request.last),
            "last_event_day": day_number(_last_event_day(request, through)),
        }
        times = [clock.start_of(day) for day in experiment.phase_starts[1:]] + [_NEVER] * changes
        row |= {f"change_{position}": times[position] for position in range(changes)}
        caps = dict(cap_amounts(request))
        for measure in (each for outcome in self._outcomes for each in outcome.measures if each.is_capped):
            row[measure.cap_column] = dialect.cast(repr(caps[measure.name]) if caps[measure.name] else "NULL", "double")
        return row

    def _exact(self, text: str) -> str:
        dialect = self.table.dialect
        return dialect.exact.format(dialect.cast(dialect.string(text), "text"))

    def _planned_variants(self, slots: Sequence[_Slot]) -> list[tuple[str, str]]:
        """Lists of slots, each with the list of variants that they plan."""
        numbers = defaultdict(list)
        for number, slot in enumerate(slots):
            numbers[", ".join(map(self.table.dialect.string, slot.request.experiment.variants))].append(str(number))
        return [(", ".join(same), variants) for variants, same in numbers.items()]

    def _not_excluded(self, clock: Clock) -> list[str]:
        days = ", ".join(str(day_number(day)) for day in self._shared.exclude_days)
        return [f"{clock.day} NOT IN ({days})"] if days else []

    def _covariate_fault(self) -> str:
        """The covariates' rules come first, so each has its covariate's position."""
        dialect, columns = self.table.dialect, covariate_columns(len(self.unit_tables.covariates))
        cases = [f"WHEN {NOT_FINITE.broken_when.format(f'u.{name}')} THEN {n}" for n, name in enumerate(columns)]
        return dialect.cast(f"CASE {' '.join(cases)} END" if cases else "NULL", "double")

    def _history_tables(self, requests: Sequence[Request]) -> list[dict[str, Any]]:
        """Repeated orders stay in. They only make history a little less telling, and finding them is costly."""
        starts = [request.experiment.start for request in requests]
        first, last = min(starts) - timedelta(self._shared.lookback_days), max(starts) - _ONE_DAY
        return [
            self._event_table(events._replace(order_id=None), first, last, ()) for events in self.unit_tables.events
        ]

    def _events(self, first: date, last: date, ids: Sequence[str]) -> dict[str, Any]:
        described = [self._event_table(events, first, last, ids) for events in self.unit_tables.events]
        return {
            "event_tables": described,
            "event_columns": [column for table in described for column in table["columns"]],
            "placeholder_rows": _PLACEHOLDER_ROWS,
        }

    def _event_table(self, events: EventTable, first: date, last: date, ids: Sequence[str]) -> dict[str, Any]:
        table, relation = events.table, events.table.relation
        order_id = events.order_id if self._may_repeat else None
        if order_id:
            first -= timedelta(REPEAT_DAYS)
        clock = table.clock(first, last)
        measures = [each for o in self._outcomes for each in o.measures if each.columns.measure in events.measures]
        conditions = self._not_excluded(clock)
        if table.variant:
            conditions.append(f"{relation.label(table.variant)} IS NOT NULL")
        if all(filters := [measure.columns.filter for measure in measures]):
            conditions.append(f"({' OR '.join(dict.fromkeys(map(str, filters)))})")
        amount = table.numbers[events.order_amount] if events.order_amount else table.dialect.cast("0", "double")
        return {
            "rows": table.between(first, last, ids),
            "clock": clock,
            "is_timed": table.has_times and self.table.has_times,
            "unit": self.unit_key(table),
            "experiment": table.experiment_label,
            "order_id": order_id and relation.key(order_id),
            "order_amount": amount,
            "columns": {name: sql for measure in measures for name, sql in measure.row_columns(table).items()},
            "conditions": conditions,
            "faults": table.faults(events.rules, list(self.rules)),
        }


def _slots(requests: Sequence[Request]) -> list[_Slot]:
    """A change of the split may move units between variants, so each is also counted afresh from its day on."""
    return [
        _Slot(position, request, since)
        for position, request in enumerate(requests)
        for since, start in enumerate(request.experiment.phase_starts)
        if start <= request.last
    ]


def _last_event_day(request: Request, through: date) -> date:
    """A window that opens late on a day on which the clocks go forward reaches one day further."""
    reach = request.experiment.reach
    return request.experiment.counted_through(min(through, request.last + timedelta(reach + 1 if reach else 0)))


def _combined(column: SumColumn, parts: str) -> str:
    """Of the groups that a sum was first taken in."""
    return f"{'MAX' if column.name == LARGEST else 'SUM'}({parts})"


def _phase_at(time: str, changes: int) -> str:
    return " + ".join(f"CASE WHEN {time} >= p.change_{n} THEN 1 ELSE 0 END" for n in range(changes)) or "0"
