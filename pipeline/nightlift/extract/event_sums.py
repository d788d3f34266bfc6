"""The totals that `sql/events.sql` takes of each unit, and the sums that it makes of them."""

from collections.abc import Mapping, Sequence

from nightlift.domain.calendar import WEEK
from nightlift.domain.sums import AGES, CROSSOVERS, EXPOSURES, LARGEST, RECENT_DAYS, UNITS, VALUE, product
from nightlift.extract.days import DAY
from nightlift.extract.results import SumColumn
from nightlift.extract.variables import (
    NumberedOutcome,
    Span,
    Total,
    covariate_columns,
    multiplied,
    products_among,
    totals_in,
)
from nightlift.settings.outcomes import Product

Variables = Mapping[str, str]  # their SQL, by name

# Seconds from a unit's first exposure to an event. Where either table has dates without times, it is whole days.
DELAY = f"COALESCE(e.exact_time - u.first_time, (e.event_day - u.entry_day) * {DAY})"


class EventSums:
    """Each total comes with the condition that its events meet. `parts` has the sums by the step that they add up."""

    def __init__(self, outcomes: Sequence[NumberedOutcome], covariates: int, lookback_days: int) -> None:
        self._lookback_days = lookback_days
        # From this many days after its first exposure, a unit's events count the same whenever they come.
        self.timed_days = max(WEEK, *(each.outcome.after_days for each in outcomes))
        self.history_totals: dict[Total, str] = {}
        self.running_totals: dict[Total, str] = {}
        self.window_totals: dict[Total, str] = {}
        self.parts = {
            "nl_arrivals": [SumColumn(EXPOSURES, UNITS, "COUNT(*)")],
            "nl_crossings": [SumColumn(EXPOSURES, CROSSOVERS, "COUNT(*)")],
        }
        for factors in products_among(covariate_columns(covariates)):
            self._add("nl_arrivals", EXPOSURES, product(*factors), f"SUM({multiplied(factors, {})})")
        for outcome in outcomes:
            self._add_totals(outcome)
            self._add_sums(outcome)

    def condition(self, numbered: NumberedOutcome, span: Span) -> str:
        outcome = numbered.outcome
        match span:
            case "history":
                return f"e.event_day >= s.start_day - {self._lookback_days}"
            case "recent":
                return f"e.event_day >= s.start_day - {min(self._lookback_days, RECENT_DAYS)}"
            case "first_day":
                return f"{DELAY} < {DAY}"
            case "first_week":
                return f"{DELAY} < {WEEK * DAY}"
        limits = [f"{DELAY} >= {outcome.after_days * DAY}"] if outcome.after_days else []
        limits += [f"{DELAY} < {outcome.reach * DAY}"] if outcome.window_days else []
        return " AND ".join(limits) or "1 = 1"

    def _add_totals(self, outcome: NumberedOutcome) -> None:
        counted = self.window_totals if outcome.outcome.window_days else self.running_totals
        for totals, variables in ((self.history_totals, outcome.history), (counted, outcome.counted)):
            totals |= {total: self.condition(outcome, total.span) for total in totals_in(variables)}

    def _add_sums(self, outcome: NumberedOutcome) -> None:
        fixed = outcome.history(_now)
        now, before = outcome.counted(_now), outcome.counted(_before)
        is_running = not outcome.outcome.window_days
        rows = "nl_steps" if is_running else "nl_windows"
        for factors in outcome.products():
            name = product(*factors)
            if not now.keys() & factors:
                self._add("nl_arrivals", outcome.name, name, f"SUM({multiplied(factors, fixed)})")
            elif is_running:
                self._add(rows, outcome.name, name, f"SUM({_added(factors, fixed, now, before)})")
            else:
                self._add(rows, outcome.name, name, f"SUM({multiplied(factors, now | fixed)})")
        if outcome.has_largest:
            value = f"({now[VALUE]})"
            # A day is credited only with a value that grew on it, whatever else the unit did that day.
            has_grown = f" AND {value} * (1 - 1e-9) > ({before[VALUE]})" if is_running else ""
            self._add(rows, outcome.name, LARGEST, f"MAX(CASE WHEN {value} > 0{has_grown} THEN {value} ELSE 0 END)")

    def _add(self, rows: str, outcome: str, name: str, sql: str) -> None:
        self.parts.setdefault(rows, []).append(SumColumn(outcome, name, sql))


def _added(factors: Product, fixed: Variables, now: Variables, before: Variables) -> str:
    """What a day adds to one unit's product. Units of another age than the product's are skipped, which is quicker."""
    growing = [factor for factor in factors if factor in now]
    constant = [factor for factor in factors if factor not in now and factor not in AGES]
    added = f"({multiplied(growing, now)} - {multiplied(growing, before)})"
    if constant:
        added = f"{multiplied(constant, fixed)} * {added}"
    for age in set(AGES).intersection(factors):
        added = f"CASE WHEN r.age = {AGES.index(age)} THEN {added} ELSE 0 END"
    return added


def _now(total: Total) -> str:
    return f"r.{total.name}"


def _before(total: Total) -> str:
    return f"r.{total.name}_before"
