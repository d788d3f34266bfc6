"""The same data must give the same counts on every engine."""

from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from nightlift.domain.sums import BASIC_SUMS, EXPOSURES, Cap, SkippedRows
from nightlift.errors import DataError
from nightlift.extract.extractor import Extractor, Request
from nightlift.settings.metrics import ORDERS
from tests.extract import helpers
from tests.extract.helpers import DAILY, START, at, by_day, generated_shop, project_of, read, read_all, shop, totals
from tests.extract.reference import Reference, generate, outcomes_of, total, without_zeros

ZONE = "America/New_York"  # its clocks go forward on 8 March 2026
THROUGH = date(2026, 3, 17)
AMOUNTS = ("units", "any", "value", "value*value", "largest")


def assert_same(rows, expected):
    found = without_zeros({row.key(): row.sums for row in rows})
    assert found.keys() == expected.keys()
    for key, sums in expected.items():
        for name in sums.keys() | found[key].keys():
            close = pytest.approx(sums.get(name, 0), rel=1e-9 if name in BASIC_SUMS else 1e-7, abs=2e-4)
            assert found[key].get(name, 0) == close, (key, name)


@pytest.fixture
def generated(database):
    """Events, and a project in which every kind of metric is counted over the whole test, and within a window."""
    events = generate(seed=1)
    source, metrics = generated_shop(database, events)
    ramp = [{"from": date(2026, 3, 6), "variants": {"a": 1, "b": 2}}]
    every_kind = {"metrics": metrics, "segments": ["device"], "covariates": ["age"], "lookback_days": 35, "cap": 120}
    experiments = {
        "one": {"end": date(2026, 3, 12), "split_changes": ramp, **every_kind},
        "two": {"start": date(2026, 3, 3), "stopped": date(2026, 3, 14), "variants": ["a", "b", "B"], **every_kind},
        "three": {
            "start": date(2026, 3, 5),
            "window_days": 3,
            "metrics": {name: metrics[name] for name in ("items", "latency")},
            "primary": "items",
            "segments": ["device"],
            "exclude_days": [date(2026, 3, 9)],
        },
    }
    return events, project_of(source, database.url, experiments, timezone=ZONE)


def test_every_kind_of_metric_matches_the_reference_all_at_once(generated):
    events, project = generated
    observed = read_all(project, THROUGH)
    for name, experiment in project.experiments.items():
        assert_same(observed[name].rows, Reference(events, experiment, THROUGH, ZONE).sums())
        assert observed[name].unit == "user"

        lacking = Counter()
        for row in (row for row in events[0] if row.experiment_id == name and None in row[:4]):
            day = row.ts and row.ts.astimezone(ZoneInfo(ZONE)).date()
            if day is None or experiment.start <= day <= experiment.counted_through(THROUGH):
                lacking[day, "time" if day is None else "unit_id" if row.user_id is None else "variant"] += 1
        lacking = {key: rows for key, rows in lacking.items() if key[0] not in experiment.exclude_days}
        skipped = observed[name].skipped
        assert {(s.day, s.missing): s.rows for s in skipped if s.table == "exposures"} == lacking
        assert SkippedRows(None, "orders", "time", sum(order.ts is None for order in events[1])) in skipped


def test_every_kind_of_metric_matches_the_reference_night_by_night(generated, database):
    events, project = generated
    experiment, stored = project.experiments["one"], {}
    is_quick = database.dialect in ("duckdb", "postgres")
    nights = [date(2026, 3, day) for day in ((1, 5, 6, 9, 10, 12, 17) if is_quick else (8, 17))]
    for last_night, night in zip([START - timedelta(1), *nights], nights, strict=False):
        # An earlier day is read again only for as long as one of its windows was open.
        first = max(START, last_night + timedelta(1 - experiment.reach))
        request = Request(experiment, first, min(night, experiment.end))
        with Extractor(project) as extractor:
            fresh = extractor.read([request], night)["one"].rows
        assert min(row.day for row in fresh) == first
        stored = {key: row for key, row in stored.items() if row.day < first} | {row.key(): row for row in fresh}
    assert_same(stored.values(), Reference(events, experiment, THROUGH, ZONE).sums())


def test_some_days_alone_give_what_they_add_in_a_whole_read(database):
    events = generate(seed=3)
    source, _ = generated_shop(database, events)
    experiments = {"one": {}, "two": {"start": date(2026, 3, 4)}, "three": {}}
    project = project_of(source, database.url, experiments, timezone=ZONE)
    spans = {"one": (12, 12), "two": (12, 16), "three": (15, 16)}
    requests = [
        Request(project.experiments[name], date(2026, 3, first), date(2026, 3, last))
        for name, (first, last) in spans.items()
    ]
    with Extractor(project) as extractor:
        observed = extractor.read(requests, THROUGH)
    for experiment, first, last, _ in requests:
        expected = Reference(events, experiment, THROUGH, ZONE).sums()
        assert_same(
            observed[experiment.id].rows, {key: own for key, own in expected.items() if first <= key[0] <= last}
        )


def read_one_day(project, day):
    with Extractor(project) as extractor:
        return extractor.read([Request(each, day, day) for each in project.experiments.values()], day)


def test_a_late_metric_tells_apart_the_experiments_that_a_unit_entered_weeks_ago(database):
    exposures = [("e", 1, "a", at(1)), ("f", 1, "a", at(2)), ("g", 1, "a", at(9))]
    source = shop(database, exposures, [(1, at(3), 30, 1), (1, at(20), 20, 2)])
    late = {"metrics": {"late": {"kind": "count", "after_days": 15}}}
    observed = read_one_day(project_of(source, database.url, dict.fromkeys("efg", late)), date(2026, 3, 20))
    assert [totals(observed[name], "late") for name in "efg"] == [{"a": (0, 1, 1)}, {"a": (0, 1, 1)}, {}]
    assert [by_day(observed[name], names=["value*value"])[0][2] for name in "efg"] == [2500 - 900, 2500 - 900, 400]


def test_a_returning_units_row_counts_only_for_its_own_experiment(database):
    columns = {"experiment_id": "text", "day": "date", "variant": "text", "user_id": "text", "revenue": "double"}
    day = date(2026, 3, 20)
    rows = [("e", START, "a", "ann", 30), ("e", day, "a", "ann", 20)]
    rows += [("f", START, "a", "ann", 0), ("f", day, "a", "ann", 7)]
    project = project_of({"kind": "units", "table": database.table(columns, rows)}, database.url, {"e": {}, "f": {}})
    observed = read_one_day(project, day)
    assert [by_day(observed[name], names=["value*value"]) for name in "ef"] == [[(day, "a", 1600)], [(day, "a", 49)]]


def test_percentile_caps_match_numpy(database):
    events = generate(seed=2)
    source, _ = generated_shop(database, events)
    late = date(2026, 3, 20)
    experiments = {
        "one": {"cap": "p90", "start": date(2026, 2, 26)},
        "two": {"cap": "p75.5", "start": late, "window_days": 7},
        "three": {"cap": "p80", "start": late, "end": late + timedelta(19)},
    }
    project = project_of(source, database.url, experiments, timezone=ZONE)
    with Extractor(project) as extractor:
        caps = {name: extractor.measure_caps(each, late)["revenue"] for name, each in project.experiments.items()}

    young = project.experiments["one"]
    reference = Reference(events, young.changed(cap=None), date(2026, 3, 4), ZONE)
    outcome = outcomes_of(reference.experiment)[ORDERS]
    units = [
        reference.products(ORDERS, outcome, seen[0], reference.through, "") for seen in reference.units(young.start)
    ]
    spent = [unit["value"] for unit in units if unit["any"]]
    assert caps["one"] == Cap(pytest.approx(np.percentile(spent, 90, method="inverted_cdf")), "first_week", True)
    for name, percentile, days, periods in (("two", 75.5, 7, 4), ("three", 80, 20, 2)):
        by_period = defaultdict(list)
        for order in (order for orders in reference.by_user["orders"].values() for order in orders):
            if 0 < (ago := (late - reference.day(order)).days) <= days * periods:
                by_period[order.user_id, (ago - 1) // days].append(order)
        spent = [total(outcome.measure, own) for own in by_period.values() if max(o.revenue for o in own) >= 0]
        expected = np.percentile(spent, percentile, method="inverted_cdf")
        assert caps[name] == Cap(pytest.approx(expected), "before_start", False)


def test_repeats_edges_and_large_orders(database):
    exposures = [
        *(("e", 1, "a", at(day)) for day in range(1, 6)),  # seen on five days, and counted once
        ("e", 2, "b", at(1)),
        ("e", 3, "b", at(2, 23, 59, 59, 999_500)),
        ("e", 4, "b", datetime(2027, 3, 1)),
    ]
    orders = [
        *((1, at(2), 40, 7), (1, at(3), 40, 7), (1, at(3), 10, 8)),  # order 7 is delivered twice
        (2, at(5, 23, 59, 59, 999_500), 60_000, 9),  # its square overflows 32 bits
        *((3, at(2, 23, 59, 59, 999_400), 5, 10), (3, at(6, 0), 5, 11), (3, datetime(2027, 3, 1), 5, 12)),
    ]
    observed = read(project_of(shop(database, exposures, orders), database.url), date(2026, 3, 5))
    assert [day for day in by_day(observed, names=AMOUNTS) if any(day[2:])] == [
        (START, "a", 1, 0, 0, 0, 0),
        (START, "b", 1, 0, 0, 0, 0),
        (date(2026, 3, 2), "a", 0, 1, 40, 1600, 40),
        (date(2026, 3, 2), "b", 1, 0, 0, 0, 0),
        (date(2026, 3, 3), "a", 0, 0, 10, 2500 - 1600, 50),
        (date(2026, 3, 5), "b", 0, 1, 60_000, 3_600_000_000, 60_000),
    ]


def test_the_further_lines_of_an_order_may_leave_its_amount_empty(database):
    exposures = [("e", 1, "a", at(1)), ("lost", 2, "a", at(1))]
    orders = [(1, at(2), 40, 7), (1, at(2), None, 7), (1, at(2), None, 7), (2, at(2), None, 8)]
    observed = read_all(project_of(shop(database, exposures, orders), database.url, {"e": {}, "lost": {}}), THROUGH)
    assert totals(observed["e"]) == {"a": (1, 1, 40)}
    assert "'revenue' is empty" in str(observed["lost"])


@pytest.mark.parametrize("ticks", [1, 1000, 1_000_000])
def test_times_since_1970(database, ticks):
    def since_1970(*when):
        return int(at(*when).replace(tzinfo=UTC).timestamp()) * ticks

    exposures = [("e", 1, "a", since_1970(3, 3)), ("e", 2, "a", since_1970(3, 6))]
    orders = [(1, since_1970(3, 2), 5, 1), (1, since_1970(3, 6), 40, 2)]
    source = shop(database, exposures, orders, {"ts": "bigint"}, {"ts": "bigint"}, timezone="Asia/Seoul")
    observed = read(project_of(source, database.url, timezone=ZONE))
    assert by_day(observed)[:2] == [(date(2026, 3, 2), "a", 1, 0, 0), (date(2026, 3, 3), "a", 1, 1, 40)]


def test_rows_that_share_a_unit_id_are_one_unit(database):
    columns = {"experiment_id": "text", "day": "date", "variant": "text", "user_id": "text", "session_id": "bigint"}
    days = [START + timedelta(offset) for offset in range(3)]
    rows = [
        *(("e", day, "a", "ann", n, spent) for n, (day, spent) in enumerate(zip(days, (30, 0, 20), strict=True))),
        *(("e", days[1], "b", "bob", 3, 0), ("e", days[2], "a", "bob", 4, 5), ("other", days[1], "a", "ann", 5, 99)),
    ]
    source = {"kind": "units", "table": database.table(columns | {"revenue": "double"}, rows)}
    metrics = {"visits": {"kind": "count"}, "per_visit": {"kind": "mean", "column": "revenue"}}
    observed = read(project_of(source, database.url, {"e": {"metrics": metrics}}), days[2])
    assert by_day(observed, names=("units", "crossovers", "any", "value", "value*value")) == [
        (days[0], "a", 1, 0, 1, 30, 900),
        (days[1], "b", 1, 0, 0, 0, 0),
        (days[2], "a", 0, 0, 0, 20, 1600),
        (days[2], "b", 0, 1, 1, 5, 25),
    ]
    assert totals(observed, "visits") == {"a": (1, 1, 3), "b": (1, 1, 2)}
    assert sum(day[2] for day in by_day(observed, "per_visit", ["denominator*value"])) == 3 * 50 + 2 * 5
    assert observed.unit == "user"
    assert totals(read(project_of(source | {"unit": "session"}, database.url))) == {"a": (4, 3, 55), "b": (1, 0, 0)}


def test_the_inventory_counts_a_tables_rows_whichever_experiment(database):
    exposures = [("e", 1, "a", at(2, 3)), ("other", 2, "a", at(2, 4)), ("other", 2, None, at(2, 6))]
    orders = [
        (1, datetime(2026, 1, 5, 12), -40, 1),
        (9, datetime(2026, 1, 5, 13), 2, 2),
        (9, datetime(2025, 1, 5), 1, 3),
    ]
    project = project_of(shop(database, exposures, orders), database.url, timezone=ZONE)
    with Extractor(project) as extractor:
        inventory = extractor.inventory(project.experiments.values(), THROUGH)["e"]
    hours = {day: np.flatnonzero(rows.by_hour).tolist() for day, rows in inventory.tables["exposures"].items()}
    assert hours == {START: [22, 23], date(2026, 3, 2): [1]}
    assert {day: (rows.rows, rows.total) for day, rows in inventory.tables["orders"].items()} == {
        date(2026, 1, 5): (2, 42)
    }
    assert inventory.used_by == {EXPOSURES: ("exposures",), ORDERS: ("orders",)}


def test_ids_that_never_match_are_named(database):
    exposures = [("e", unit, "a", at(1)) for unit in range(10)]
    orders = [(f"u{unit}", at(2), 5, unit) for unit in range(10)]
    project = project_of(shop(database, exposures, orders, order_types={"unit_id": "text"}), database.url)
    assert read(project).unmatched == {ORDERS: "orders"}
    with Extractor(project) as extractor:
        assert "no unit id in orders matches" in str(extractor.check(project.experiments.values(), THROUGH)["e"])
    # Where the ids look alike, a young test may simply have had no order yet.
    others = [(unit + 0.5, at(2), 5, unit) for unit in range(10)]
    assert not read(
        project_of(shop(database, exposures, others, order_types={"unit_id": "double"}), database.url)
    ).unmatched


def test_a_partition_column_and_a_querys_own_days(database):
    exposures = database.table(
        helpers.EXPOSURES | {"part": "text"}, [("e", 1, "a", at(2), "20260302"), ("e", 2, "a", at(2), "20250101")]
    )
    orders = database.table(
        helpers.ORDERS | {"loaded": "date"}, [(1, at(3), 40, 1, date(2026, 3, 3)), (1, at(3), 5, 2, date(2020, 1, 1))]
    )
    source = {
        "kind": "events",
        "exposures": {"table": exposures, "partition": "part", "partition_format": "%Y%m%d"},
        "orders": {
            "query": f"SELECT * FROM {orders} WHERE loaded BETWEEN :first_day AND :last_day AND ':last_day' <> ''"
        },
    }
    assert totals(read(project_of(source, database.url))) == {"a": (1, 1, 40)}


def test_wall_clock_times_across_a_clock_change(database):
    if database.dialect == "clickhouse":
        pytest.skip("ClickHouse has no timestamp without a zone")
    # 24 hours after noon on the 7th, New York's clocks show 13:00.
    exposures = [("e", 1, "a", at(7)), ("e", 2, "b", at(7)), ("e", 3, "b", at(8, 20, 30))]
    source = shop(database, exposures, [(1, at(8, 12, 59), 10, 1), (2, at(8, 13), 10, 2)], timezone=ZONE)
    observed = read(project_of(source, database.url, {"e": {"window_days": 1}}))
    assert [(day.day, variant, count) for day, variant, count in by_day(observed, names=["any"])] == [
        (7, "a", 1),
        (7, "b", 0),
        (9, "b", 0),
    ]


@pytest.mark.parametrize(("kind", "day"), [("date", date), ("naive", datetime)])
def test_orders_with_dates_count_from_the_day_of_exposure(database, kind, day):
    exposures = [("e", unit, "a", at(3, 3)) for unit in range(4)]  # the evening of the 2nd in New York
    orders = [(unit, day(2026, 3, unit + 1), 10 ** (unit % 4), unit) for unit in range(20)]
    source = shop(database, exposures, orders, order_types={"ts": kind})
    observed = read(project_of(source, database.url, {"e": {"window_days": 2}}, timezone=ZONE))
    assert by_day(observed) == [(date(2026, 3, 2), "a", 4, 2, 110)]


def test_empty_tables(database):
    assert read(project_of(shop(database, [], []), database.url), THROUGH).rows == []


def test_daily_rows_are_summed_and_bad_ones_fail_alone(database):
    rows = [
        *(("e", START, "0", 60, 6, 0.1), ("e", START, "0", 40, 4, 0.2), ("e", START, "058875", 100, 0, None)),
        *(("e", None, "0", 1, 1, 1.0), ("e", START, None, 1, 1, 1.0), ("E", START, "0", 7, 7, 7.0)),
        *(("e", date(2026, 2, 28), "0", 9, 9, 9.0), ("e", date(2027, 1, 1), "0", -9, 9, 9.0)),
        ("more", START, "0", 3, 5, 1.0),
        *(("negative", START, "0", 9, 3, 1.0), ("negative", START, "0", 9, -1, 0.0)),
        *(("empty", START, "0", 9, 3, 1.0), ("empty", START, "0", 9, None, 0.0)),
        ("gift", START, "0", 9, 0, 5.0),
    ]
    problems = {
        "more": "5 conversions from 3 units",
        "negative": "'conversions' is negative",
        "empty": "'conversions' is empty",
        "gift": "revenue of 5.0 from no conversions",
    }
    table = database.table(DAILY, rows)
    project = project_of({"kind": "daily", "table": table}, database.url, {name: {} for name in ["e", *problems]})
    readings = read_all(project, THROUGH)
    observed = readings["e"]
    assert by_day(observed) == [(START, "0", 100, 10, 0.3), (START, "058875", 100, 0, 0)]
    assert observed.skipped == [SkippedRows(None, table, "time", 1), SkippedRows(START, table, "variant", 1)]
    assert observed.unit == "session"
    for name, problem in problems.items():
        assert isinstance(readings[name], DataError)
        assert str(readings[name]).startswith(f"source 's': 2026-03-01, variant '0': {problem}")


@pytest.mark.parametrize(
    ("kind", "day"),
    [("text", "2026-03-01"), ("naive", datetime(2026, 3, 1)), ("instant", datetime(2026, 3, 2, 4, 30, tzinfo=UTC))],
)
def test_units_with_each_type_of_day(database, kind, day):
    columns = {"date": kind, "variant": "double", "converted": "boolean", "revenue": "text", "plan": "integer"}
    rows = [
        (day, 1.0, True, "30.5", 1),
        (day, 1.0, True, "30.5", 2),
        (day, 1.0, False, "", 2),
        (day, 1.5, False, "0", 1),
    ]
    source = {"kind": "units", "single_experiment": True, "table": database.table(columns, rows)}
    observed = read(project_of(source, database.url, {"e": {"cap": 20, "segments": ["plan"]}}, timezone=ZONE))
    assert by_day(observed, names=(*AMOUNTS, "capped", "over_cap")) == [
        (START, "1", 3, 2, 40, 800, 20, 2, 21),
        (START, "1.5", 1, 0, 0, 0, 0, 0, 0),
    ]
    assert [
        (row.level, row.variant, row.sums["units"]) for row in observed.rows if row.segment and row.outcome == EXPOSURES
    ] == [
        ("1", "1", 1),
        ("1", "1.5", 1),
        ("2", "1", 2),
    ]


def test_text_that_is_no_number_or_date_is_refused(database):
    rows = [
        ("e", "2026-03-01", "a", 5, 1, "1,250"),
        ("fine", "2026-03-01", "a", 5, 1, "7"),
        ("day", "03/01/2026", "a", 5, 1, "7"),
    ]
    source = {"kind": "daily", "table": database.table(DAILY | {"day": "text", "revenue": "text"}, rows)}
    readings = read_all(project_of(source, database.url, {"e": {}, "fine": {}, "day": {}}), THROUGH)
    assert totals(readings["fine"]) == {"a": (5, 1, 7)}
    assert isinstance(readings["e"], DataError)
    assert "'day' holds values that are not written as 2026-03-01" in str(readings["day"])


def test_users_text_stays_text(database):
    name, column = "it's 100% :a \\' {{ x }} ? 한", 'the "arm" `%s` {0}'
    columns = {key if key != "variant" else column: kind for key, kind in DAILY.items()}
    table = database.table(columns, [(name, START, name, 5, 1, 2.0), ("it", START, "a", 5, 1, 2.0)])
    query = (
        f"-- a note; with :colons\nSELECT * FROM {table} WHERE experiment_id LIKE 'it%' AND ':x;' <> '%s'; -- done\n"
    )
    source = {"kind": "daily", "query": query, "columns": {"variant": column}}
    readings = read_all(project_of(source, database.url, {name: {}}), THROUGH)
    assert totals(readings[name]) == {name: (5, 1, 2)}
