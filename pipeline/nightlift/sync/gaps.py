"""Which days a source lacks, and why: what its tables hold tonight, against what they held when last read."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from statistics import median

from nightlift.domain.calendar import WEEK, days_between
from nightlift.domain.inventory import DayRows, Inventory
from nightlift.domain.state import ExperimentState, Gap, SeenRows
from nightlift.domain.sums import EXPOSURES
from nightlift.settings.experiment import Experiment

PATIENCE = timedelta(28)  # with a day that is missing
HANDFUL = 5  # fewer rows or units than this can go in an ordinary correction
USUAL_ROWS = 10  # a span that usually has this many rows or units is not empty by chance
_FEWEST_DAYS = 3  # that show what is usual
_NOTABLE_CHANGE = 0.02  # of a day's rows or total; less than this waits for the weekly full read
_WHOLE = 0.95  # of the rows that there were
_NO_ROWS = DayRows((), 0.0)

TableDays = Mapping[date, DayRows]


def days_needed(experiment: Experiment, inventory: Inventory, through: date) -> dict[str, list[date]]:
    """By table, the days whose rows can count."""
    last_days: dict[str, date] = {}
    for outcome, tables in inventory.used_by.items():
        last = experiment.exposed_through(through) + timedelta(reach_of(experiment, outcome))
        for table in tables:
            last_days[table] = max(last_days.get(table, date.min), min(last, experiment.counted_through(through)))
    return {
        table: [day for day in days_between(experiment.start, last) if day not in experiment.exclude_days]
        for table, last in last_days.items()
    }


def reach_of(experiment: Experiment, outcome: str) -> int:
    return 0 if outcome == EXPOSURES else experiment.outcomes[outcome].reach


def find_gaps(
    experiment: Experiment, inventory: Inventory, seen: SeenRows, state: ExperimentState, through: date
) -> list[Gap]:
    """In order."""
    # The inventory ends with the experiment, so a table that goes on expiring comes to look empty.
    expiring = {gap.table for gap in state.gaps if gap.kind == "expired"}
    # While a test runs, its newest day is often loaded in part. Only at the end would it stay so.
    is_closing = experiment.is_finished(through) and not state.has_final_result
    gaps = []
    for table, days in days_needed(experiment, inventory, through).items():
        now, before = inventory.tables[table], seen.get(table, {})
        holds_exposures = table in inventory.used_by[EXPOSURES]
        must_have_rows = table in inventory.used_by[experiment.primary_outcome] and not holds_exposures
        first, last = min(now, default=date.max), max(now, default=date.min)
        unloaded = _unloaded(days, now, before, must_have_rows)
        if must_have_rows and is_closing and last in days[-1:] and _ends_early(last, now):
            gaps.append(Gap(last, table, "unloaded", True))
        has_lost_its_end = not now or sum(rows.rows for day, rows in before.items() if day > last) >= HANDFUL
        for day in days:
            if day in now and day != first:
                continue
            had = before.get(day, _NO_ROWS).rows
            is_recent = is_worth_waiting_for(day, state, through)
            if day == first:
                if had and _is_cut_off(day, now, before):
                    gaps.append(Gap(day, table, "expired"))
            elif had and day < first and (now or table in expiring):
                gaps.append(Gap(day, table, "expired"))
            elif had >= HANDFUL or (had and day > last and has_lost_its_end):
                gaps.append(Gap(day, table, "emptied", is_recent))
            elif day in unloaded:
                # Exposures may end because the test did. Events that end would leave a result on part of them.
                has_stalled = day > last and not holds_exposures
                gaps.append(Gap(day, table, "unloaded", is_recent or has_stalled))
    return sorted(gaps)


def days_lacking(gaps: Iterable[Gap]) -> set[tuple[str, date]]:
    """Each with its table."""
    return {(gap.table, gap.day) for gap in gaps}


def is_worth_waiting_for(day: date, state: ExperimentState, through: date) -> bool:
    return through - day < PATIENCE and not state.has_final_result


def _is_cut_off(day: date, now: TableDays, before: TableDays) -> bool:
    """Whether a table's first day has lost its early hours, as when partitions expire in another time zone."""
    hours_now, hours_before = now[day].by_hour, before[day].by_hour
    first_hour = next(hour for hour, rows in enumerate(hours_now) if rows)
    lost_hours = sum(hours_before[:first_hour])
    if any(earlier < day and rows.rows for earlier, rows in before.items()):
        # Earlier days have expired, so the cut may also lie within the hour. A table of dates has no later hours.
        is_cut_within = any(hours_before[first_hour + 1 :]) and hours_now[first_hour] < hours_before[first_hour]
        return bool(lost_hours or is_cut_within)
    # The table begins with the experiment. A correction thins out later hours or days too, and expiry does not.
    is_whole_later = sum(hours_now[first_hour + 1 :]) >= _WHOLE * sum(hours_before[first_hour + 1 :])
    later_days = [later for later in now.keys() & before.keys() if later > day]
    early_now = sum(sum(now[later].by_hour[:first_hour]) for later in later_days)
    early_before = sum(sum(before[later].by_hour[:first_hour]) for later in later_days)
    return lost_hours >= HANDFUL and is_whole_later and early_now >= _WHOLE * early_before


def _unloaded(days: Sequence[date], now: TableDays, before: TableDays, must_have_rows: bool) -> set[date]:
    """Days without rows that should have plenty: each alone, or together at the end of a table that must have rows."""
    if must_have_rows and not (now or before):
        return set(days)
    usual = _usual_rows_of_empty_days(days, now, before)
    found = {day for day, rows in usual.items() if rows >= USUAL_ROWS}
    last = max(now, default=date.min)
    at_the_end = {day for day in usual if day > last}
    has_stalled = must_have_rows and sum(usual[day] for day in at_the_end) >= USUAL_ROWS
    return found | at_the_end if has_stalled else found


def _usual_rows_of_empty_days(days: Sequence[date], now: TableDays, before: TableDays) -> dict[date, float]:
    """Of the days that never had rows, those that should by the days before them and the same weekday."""
    empty = [day for day in days if day not in now and day not in before]
    if not empty:
        return {}
    usual: dict[date, float] = {day: rows.rows for day, rows in {**before, **now}.items()}
    first, last, found = min(usual, default=date.max), max(usual, default=date.min), {}
    for day in empty:
        week = [earlier for earlier in days_between(day - timedelta(WEEK), day - timedelta(1)) if earlier >= first]
        if len(week) < _FEWEST_DAYS or usual.get(week[-1]) == 0:
            continue  # the table has hardly begun, or a forced backfill has accepted that it is empty
        expected = median(usual.get(earlier, 0) for earlier in week)
        same_weekday = day - timedelta(WEEK) if len(week) == WEEK else day + timedelta(WEEK)
        # A later empty weekday says nothing if the table has had no rows since this one.
        if same_weekday < day or (day < last and same_weekday <= days[-1]):
            expected = min(expected, usual.get(same_weekday, 0))
        if expected:
            found[day] = expected
            if expected >= USUAL_ROWS or day > last:
                usual[day] = expected  # so that a long stall does not become the usual thing
    return found


def _ends_early(day: date, now: TableDays) -> bool:
    """Whether a day's rows stop at an hour after which the day before and the same weekday had plenty."""
    last_hour = max(hour for hour, rows in enumerate(now[day].by_hour) if rows)
    alike = [now.get(day - timedelta(back), _NO_ROWS) for back in (1, WEEK)]
    return all(sum(other.by_hour[last_hour + 1 :]) >= USUAL_ROWS for other in alike)


def changed_days(
    experiment: Experiment, inventory: Inventory, seen: SeenRows, gaps: Sequence[Gap], through: date
) -> Iterator[tuple[str, date]]:
    """The tables' days that differ notably from when they were last read."""
    lacking = days_lacking(gaps)
    for table, days in days_needed(experiment, inventory, through).items():
        now, before = inventory.tables[table], seen.get(table, {})
        for day in days:
            new, old = now.get(day, _NO_ROWS), before.get(day, _NO_ROWS)
            if new == old or (table, day) in lacking:
                continue
            if differs(new.rows, old.rows, _NOTABLE_CHANGE) or differs(new.total, old.total, _NOTABLE_CHANGE):
                yield table, day


def differs(new: float, old: float, share: float) -> bool:
    return abs(new - old) > share * abs(old)


def seen_after_reading(
    experiment: Experiment, inventory: Inventory, seen: SeenRows, gaps: Sequence[Gap], read: Collection[date]
) -> SeenRows:
    """A day that is gone keeps its record, which is the evidence that it is gone."""
    lacking = days_lacking(gaps)
    week_before = days_between(experiment.start - timedelta(WEEK), experiment.start - timedelta(1))
    after = dict(seen)
    for table, now in inventory.tables.items():
        days = dict(seen.get(table, {}))
        for day in week_before:
            if day in now:
                days.setdefault(day, now[day])
        for day in read:
            if (table, day) in lacking:
                continue
            if day in now:
                days[day] = now[day]
            elif day in days:
                days[day] = _NO_ROWS
        after[table] = days
    return after


def accepting(inventory: Inventory, seen: SeenRows, days: Collection[date], start: date) -> SeenRows:
    """As if these days had always held what they do now, so that none of them is a gap."""
    accepted = dict(seen)
    for table, now in inventory.tables.items():
        before = seen.get(table, {})
        earlier = [day for day in before if day < start] if start in days else []
        accepted[table] = {**before, **{day: now.get(day, _NO_ROWS) for day in (*earlier, *days)}}
    return accepted
