"""What does not depend on the engine, run on DuckDB."""

import subprocess
import sys
from datetime import date, datetime, timedelta
from importlib.resources import files
from zoneinfo import ZoneInfo

import pytest
import sqlglot

from nightlift.domain.calendar import days_between
from nightlift.domain.sums import Cap, SkippedRows
from nightlift.errors import DataError, SetupError
from nightlift.extract.extractor import Extractor, Request
from nightlift.extract.results import steady
from nightlift.warehouse.connection import Warehouse
from tests import servers
from tests.extract import reference
from tests.extract.helpers import (
    DAILY,
    ORDERS,
    START,
    at,
    by_day,
    generated_shop,
    project_of,
    read,
    read_all,
    shop,
    totals,
)

MARCH = date(2026, 3, 31)


@pytest.fixture
def queries(monkeypatch) -> list[str]:
    """Every query that is run."""
    seen, run = [], Warehouse.rows
    monkeypatch.setattr(Warehouse, "rows", lambda self, sql: (seen.append(sql), run(self, sql))[1])
    return seen


@pytest.mark.parametrize("window", [{}, {"window_days": 2}])
def test_night_by_night_equals_all_at_once_to_the_last_digit(duck, window):
    source, _ = generated_shop(duck, reference.generate(seed=3))
    own = {"segments": ["device"], "cap": 150.1} | window
    project = project_of(source, duck.url, {"one": own}, timezone="Asia/Seoul")
    experiment, held = project.experiments["one"], {}
    with Extractor(project) as extractor:
        for night in days_between(START, date(2026, 3, 12)):
            days = experiment.days_through(night)[-1 - experiment.reach :]
            rows = extractor.read([Request(experiment, days[0], night)], night)["one"].rows
            held |= {day: [row for row in rows if row.day == day] for day in days}
    assert [row for day in held for row in held[day]] == read_all(project, night)["one"].rows


@pytest.mark.parametrize(("ids_repeat", "order_queries"), [(False, 3), (True, 4)])
def test_a_night_reads_each_table_twice_and_then_only_order_ids(duck, queries, ids_repeat, order_queries):
    exposures, orders, visits = reference.generate(seed=3)
    if not ids_repeat:
        orders = [order._replace(order_id=number) for number, order in enumerate(orders)]
    source, metrics = generated_shop(duck, (exposures, orders, visits))
    project = project_of(source, duck.url, {name: {"metrics": metrics} for name in ("one", "two", "three")})
    with Extractor(project) as extractor:
        extractor.inventory(project.experiments.values(), MARCH)
        extractor.read([Request(each, at(15).date(), at(18).date()) for each in project.experiments.values()], MARCH)
    tables = [source["exposures"]["table"], source["orders"]["table"], metrics["visits"]["events"]["table"]]
    assert [sum(f'"{table}"' in sql for sql in queries) for table in tables] == [2, order_queries, 2]


def test_a_variant_that_the_plan_lacks_is_neither_a_first_exposure_nor_a_crossover(duck):
    source = shop(duck, [("e", 1, "false", at(1)), ("e", 1, "a", at(2)), ("e", 1, "false", at(3))], [(1, at(4), 5, 1)])
    days = by_day(read(project_of(source, duck.url)), names=("units", "crossovers", "value"))
    assert [day for day in days if day[1] == "a" and any(day[2:])] == [
        (at(2).date(), "a", 1, 0, 0),
        (at(4).date(), "a", 0, 0, 5),
    ]


def test_a_metrics_own_table_is_never_taken_for_repeated_orders(duck):
    source = shop(duck, [("e", 1, "a", at(1))], [])
    lines = duck.table(ORDERS | {"quantity": "integer"}, [(1, at(2), 5, 7, 1)] * 3)
    own = {"metrics": {"quantity": {"kind": "amount", "events": {"table": lines}}}}
    assert totals(read(project_of(source, duck.url, {"e": own})), "quantity") == {"a": (1, 1, 3)}


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "UTC", "America/Los_Angeles"])
def test_history_ends_at_the_instant_of_the_start_in_any_zone(duck, zone):
    midnight = datetime(2026, 3, 1, tzinfo=ZoneInfo(zone))
    orders = [
        (1, midnight - timedelta(microseconds=1), 1, 1),
        (1, midnight, 10, 2),
        (1, midnight + timedelta(1), 100, 3),
    ]
    source = shop(duck, [("e", 1, "a", at(2, 23))], orders, order_types={"ts": "instant"})
    assert sum(day[2] for day in by_day(read(project_of(source, duck.url, timezone=zone)), names=["history"])) == 1


def test_the_hosts_time_zone_changes_nothing_and_pandas_stays_unloaded(duck):
    rows = [("e", 1, "a", "2026-05-10 23:30+00"), ("e", 2, "a", "2026-05-11 00:30+00")]
    source = shop(duck, rows, [], exposure_types={"ts": "instant"})
    source["exposures"] = {"query": f"SELECT * REPLACE (ts::TIMESTAMP AS ts) FROM {source['exposures']['table']}"}
    script = f"""
import sys, datetime
from tests.extract.helpers import by_day, project_of, read
project = project_of({source!r}, {duck.url!r}, {{"e": {{"end": datetime.date(2026, 5, 10)}}}})
print([(str(day[0]), day[2]) for day in by_day(read(project, datetime.date(2026, 6, 9)))], "pandas" in sys.modules)
"""
    command = ["env", "TZ=America/Los_Angeles", sys.executable, "-c", script]
    assert subprocess.check_output(command, text=True).strip() == "[('2026-05-10', 1.0)] False"


def test_only_a_window_counts_orders_after_the_end_and_nothing_counts_after_a_stop(duck):
    last = date(2026, 3, 3)
    experiments = {
        "e": {"end": last, "window_days": 7},
        "stopped": {"stopped": last, "window_days": 7},
        "whole": {"end": last},
    }
    exposures = [(name, *row) for name in experiments for row in [(1, "a", at(2)), (1, "b", at(4))]]
    source = shop(duck, exposures, [(1, at(4), 10, 1), (None, at(5), 10, 2)])
    observed = read_all(project_of(source, duck.url, experiments), MARCH)
    assert by_day(observed["e"], names=("units", "crossovers", "value")) == [(date(2026, 3, 2), "a", 1, 0, 10)]
    assert observed["e"].skipped == [SkippedRows(date(2026, 3, 5), "orders", "unit_id", 1)]
    assert totals(observed["stopped"]) == totals(observed["whole"]) == {"a": (1, 0, 0)}


def test_line_items_are_refused_until_the_line_is_the_id(duck):
    source = shop(duck, [("e", 1, "a", at(1))], [])
    lines = [(1, at(2), price, order, 3 * order + n) for order in range(4) for n, price in enumerate([5, 5, 10])]
    source["orders"] = {"table": duck.table(ORDERS | {"line_id": "bigint"}, lines)}
    with pytest.raises(DataError, match=r"4 of 4 order ids .* Map order_id to the line's own id"):
        read(project_of(source, duck.url))
    source["orders"]["columns"] = {"order_id": "line_id"}
    assert totals(read(project_of(source, duck.url))) == {"a": (1, 1, 80)}


@pytest.mark.parametrize(("amount", "problem"), [(None, "is empty"), ("NaN", "is not a finite"), ("-inf", "is not a")])
def test_a_bad_order_fails_only_the_experiment_that_it_counts_for(duck, amount, problem):
    exposures = [("e", 1, "a", at(1)), ("bad", 2, "b", at(1))]
    source = shop(duck, exposures, [(1, at(2), 5, 1), (2, at(2), amount, 2)], order_types={"revenue": "double"})
    readings = read_all(project_of(source, duck.url, {"e": {}, "bad": {}}), MARCH)
    assert totals(readings["e"]) == {"a": (1, 1, 5)}
    assert f"orders, 2026-03-02, variant 'b': 'revenue' {problem}" in str(readings["bad"])


def test_ids_that_cannot_match_are_refused(duck):
    source = shop(duck, [("e", "007", "a", at(1))], [(7, at(2), 5, 1)], exposure_types={"unit_id": "text"})
    with pytest.raises(DataError, match="numbers in one table"):
        read(project_of(source, duck.url))
    source["exposures"] = {"query": "SELECT 'e' AS experiment_id, 1 AS session_id, 'a' AS variant, now() AS ts"}
    source["orders"] = {"query": "SELECT 1 AS user_id, now() AS ts"}
    with pytest.raises(DataError, match="exposures have 'session_id', but this table has 'user_id'"):
        read(project_of(source, duck.url))


def test_orders_without_revenue_in_a_file_beside_a_table(duck, tmp_path):
    (tmp_path / "signups.csv").write_text("unit_id,ts\n1,2026-03-02\n1,2026-03-03\n")
    source = shop(duck, [("e", 1, "a", at(1)), ("e", 2, "a", at(1))], []) | {"orders": {"file": "signups.csv"}}
    observed = read(project_of(source, duck.url, folder=tmp_path))
    assert totals(observed) == {"a": (2, 1, 0)}
    assert not any("value" in row.sums for row in observed.rows)
    with pytest.raises(DataError, match="cap needs a revenue column"):
        read(project_of(source, duck.url, {"e": {"cap": 5}}, folder=tmp_path))
    with pytest.raises(DataError, match=r"signups\.csv cannot be joined to a table in the warehouse"):
        read(project_of(source, "sqlite:///shop.db", folder=tmp_path))


def test_a_time_is_noticed_between_two_spellings_of_midnight(tmp_path):
    url = f"sqlite:///{tmp_path}/shop.db"
    servers.execute(
        url,
        "CREATE TABLE units (experiment_id, variant, revenue, day)",
        "INSERT INTO units SELECT 'e', 'a', 0, column1 "
        "FROM (VALUES ('2026-03-02'), ('2026-03-02 00:30:00'), ('2026-03-02T00:00:00'))",
    )
    source = {"kind": "units", "table": "units", "timezone": "UTC"}
    assert by_day(read(project_of(source, url, timezone="America/New_York"))) == [(START, "a", 3, 0, 0)]


def test_metrics_and_segments_of_a_daily_source(duck):
    columns = DAILY | {"device": "text", "signups": "integer", "refunded": "double", "refunders": "integer"}
    rows = [("e", START, "a", 10, 2, 30, "phone", 4, 6, 1), ("e", START, "a", 20, 1, 5, None, 5, None, 0)]
    metrics = {"signups": {}, "refunds": {"kind": "amount", "column": "refunded", "count": "refunders"}}
    metrics["spend"] = {"kind": "amount", "column": "revenue"}
    own = {"metrics": metrics, "segments": ["Device"], "primary": "signups"}
    observed = read(project_of({"kind": "daily", "table": duck.table(columns, rows)}, duck.url, {"e": own}))
    assert {(row.outcome, row.segment, row.level): row.sums for row in observed.rows} == {
        ("(exposures)", "", ""): {"units": 30},
        ("(exposures)", "Device", ""): {"units": 20},
        ("(exposures)", "Device", "phone"): {"units": 10},
        ("(orders)", "", ""): {"any": 3, "value": 35},
        ("refunds", "", ""): {"any": 1, "value": 6},
        ("signups", "", ""): {"any": 9},
        ("signups", "Device", ""): {"any": 5},
        ("signups", "Device", "phone"): {"any": 4},
        ("spend", "", ""): {"any": 30, "value": 35},
    }


def test_a_ratio_in_a_daily_source_names_each_column_that_it_lacks(duck):
    metrics = {
        "views": {"kind": "count"},
        "per_view": {"kind": "ratio", "numerator": "revenue", "denominator": "views"},
    }
    columns, row = DAILY | {"views": "integer"}, ("e", START, "a", 2, 2, 30, 5)

    def observe():
        return read(
            project_of({"kind": "daily", "table": duck.table(columns, [row])}, duck.url, {"e": {"metrics": metrics}})
        )

    for column, value in {"revenue_squared": 500, "views_squared": 13, "per_view_product": 80}.items():
        with pytest.raises(DataError, match=f"no column '{column}' for the ratio per_view"):
            observe()
        columns, row = columns | {column: "double"}, (*row, value)
    names = ("value", "denominator", "value*value", "denominator*denominator", "denominator*value")
    assert by_day(observe(), "per_view", names) == [(START, "a", 30, 5, 500, 13, 80)]


def test_metrics_of_a_units_source(duck):
    columns = {"day": "date", "variant": "text", "converted": "boolean", "contacts": "integer", "credit": "double"}
    table = duck.table(columns, [(START, "a", True, 3, -2), (START, "a", False, 0, None), (START, "a", False, 1, 5)])
    own = {"metrics": {"contacts": {}, "credit": {"kind": "amount"}}, "covariates": ["contacts"]}
    own["metrics"]["owed"] = {"kind": "mean", "column": "credit", "where": "contacts <> 1"}
    observed = read(project_of({"kind": "units", "single_experiment": True, "table": table}, duck.url, {"e": own}))
    sums = {row.outcome: row.sums for row in observed.rows}
    assert sums["(exposures)"] == {"units": 3, "covariate_0": 4, "covariate_0*covariate_0": 10}
    assert sums["(orders)"] == {"any": 1, "any*covariate_0": 3}
    assert sums["contacts"] == {"any": 2, "any*covariate_0": 4}
    assert sums["credit"] == {
        "any": 2,
        "value": 3,
        "value*value": 29,
        "negative": 1,
        "largest": 5,
        "covariate_0*value": -1,
    }
    assert (sums["owed"]["value"], sums["owed"]["denominator"]) == (-2, 1)


def test_a_cap_settles_once_later_data_cannot_move_it(duck, queries):
    source = shop(duck, [("e", 1, "a", at(1)), ("e", 2, "b", at(7))], [(1, at(2), 10, 1), (2, at(13), 90, 2)])
    project = project_of(source, duck.url, {"e": {"cap": "p99", "window_days": 7}, "set": {"cap": 200}, "none": {}})
    measured, fixed, without = project.experiments.values()
    with Extractor(project) as extractor:
        assert (extractor.measure_caps(fixed, MARCH), extractor.measure_caps(without, MARCH)) == (
            {"revenue": Cap(200)},
            {},
        )
        assert not queries
        caps = [extractor.measure_caps(measured, date(2026, 3, day)).get("revenue") for day in (1, 2, 16, 17)]
    assert caps == [None, Cap(10, "first_week", False), Cap(90, "first_week", False), Cap(90, "first_week", True)]


def test_many_experiments_share_few_queries(duck, queries):
    query = f"""SELECT n::TEXT AS experiment_id, DATE '{START}' AS day, 'a' AS variant, n + 1 AS units, 1 AS conversions
        FROM range(900) AS r(n)"""
    readings = read_all(project_of({"kind": "daily", "query": query}, None, {str(n): {} for n in range(900)}), MARCH)
    assert all(totals(observed)["a"][0] == int(name) + 1 for name, observed in readings.items())
    assert len(queries) <= 4


def test_many_experiments_whose_rows_break_a_query_fail_no_other():
    query = f"""SELECT n::TEXT AS experiment_id, 'a' AS variant, 5 AS units, DATE '{START}' AS day,
        CAST(CASE WHEN n < 30 THEN 'oops' ELSE '1' END AS INT) AS conversions FROM range(50) AS r(n)"""
    observed = read_all(project_of({"kind": "daily", "query": query}, None, {str(n): {} for n in range(50)}), MARCH)
    assert all("oops" in str(observed[str(n)]) for n in range(30))
    assert all(totals(observed[str(n)]) == {"a": (5, 1, 0)} for n in range(30, 50))


def test_a_fault_that_no_rows_cause_is_not_tried_for_every_experiment(duck, queries):
    source = shop(duck, [(str(n), 1, "a", at(1)) for n in range(100)], [])
    own = {"metrics": {"x": {"where": "absent > 1"}}}
    observed = read_all(project_of(source, duck.url, {str(n): own for n in range(100)}), MARCH)
    assert all("absent" in str(error) for error in observed.values())
    assert len(queries) < 6


@pytest.mark.parametrize(
    ("variant", "own", "message"),
    [
        ("n::TEXT", {}, "more than 50 variants .* mapped as variant"),
        ("'a'", {"segments": ["n"]}, "'n' has more than 500 levels"),
        ("'a'", {"start": START - timedelta(4000)}, "3660 days at most"),
    ],
)
def test_limits(variant, own, message):
    query = f"""SELECT 'e' AS experiment_id, DATE '{START}' AS day, {variant} AS variant, 0 AS converted, n
        FROM range(5000) AS r(n) UNION ALL SELECT 'fine', DATE '{START}', 'a', 1, 0"""
    experiments = {"e": own, "fine": {"segments": own.get("segments", [])}}
    readings = read_all(project_of({"kind": "units", "query": query}, None, experiments), MARCH)
    assert totals(readings["fine"]) == {"a": (1, 1, 0)}
    with pytest.raises(DataError, match=message):
        raise readings["e"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"columns": {"variant": "varient"}}, "no column 'varient' for the role variant. Did you mean 'variant'"),
        ({"columns": {"day": "revenue"}}, "'revenue' holds values that are not written as"),
        ({"single_experiment": True}, "holds both 'e' and 'f'"),
        ({"table": "absent"}, "absent: the warehouse refused the query"),
        ({"table": None, "query": "SELECT 1; SELECT 2"}, "exactly one SELECT"),
        ({"table": None, "query": "SELECT 1 AS day, 1 AS variant, 1 AS units, 1 AS conversions"}, "single_experiment"),
        ({"table": None, "file": "absent.sql"}, "absent.sql cannot be read"),
    ],
)
def test_check(duck, change, message):
    source = {"kind": "daily", "table": duck.table(DAILY, [(name, START, "a", 5, 1, 2) for name in "ef"])}
    good, bad = project_of(source, duck.url), project_of(source | change, duck.url)
    with Extractor(good) as extractor:
        assert extractor.check(good.experiments.values(), MARCH) == {"e": None}
    with Extractor(bad) as extractor, pytest.raises(DataError, match=f"^source 's': .*{message}"):
        raise extractor.check(bad.experiments.values(), MARCH)["e"]


def test_a_misspelt_role_is_a_config_error():
    with pytest.raises(SetupError, match="no role 'revnue'; did you mean 'revenue'"):
        project_of({"kind": "daily", "table": "t", "columns": {"revnue": "net"}})


def test_table_names_may_be_reserved_or_quoted(duck):
    table = duck.table(DAILY, [("e", START, "a", 5, 1, 2)])
    servers.execute(duck.url, 'CREATE SCHEMA "order"', f'CREATE VIEW "order"."a.b c" AS SELECT * FROM {table}')
    assert totals(read(project_of({"kind": "daily", "table": 'order."a.b c"'}, duck.url))) == {"a": (5, 1, 2)}


def test_the_starter_queries_run(duck):
    servers.execute(
        duck.url,
        "CREATE TABLE experiment_users AS SELECT 'e' experiment_id, DATE '2026-03-01' first_seen_on, 'a' variant,"
        " 60000 revenue",
        f"CREATE TABLE experiment_exposures AS SELECT 'e' experiment_id, 1 user_id, 'a' variant, TIMESTAMP '{at(1)}'"
        " seen_at, 'phone' device",
        f"CREATE TABLE orders AS SELECT 7 order_id, 1 user_id, TIMESTAMP '{at(2)}' created_at, 50 total, 'paid' status",
        f"CREATE TABLE refunds AS SELECT 7 order_id, 1 user_id, TIMESTAMP '{at(3)}' refunded_at, 20 amount",
    )
    folder = files("nightlift.config") / "starter/sql"
    daily = {"kind": "daily", "file": "daily.sql"}
    events = {"kind": "events", "exposures": {"file": "exposures.sql"}, "orders": {"file": "orders.sql"}}
    assert by_day(read(project_of(daily, duck.url, folder=folder)), names=["value*value"]) == [(START, "a", 3.6e9)]
    assert totals(read(project_of(events, duck.url, folder=folder))) == {"a": (1, 1, 30)}


def test_shown_sql_is_what_runs(duck):
    project = project_of(shop(duck, [("e", 1, "a", at(1))], [(1, at(2), 5, 1)]), duck.url)
    shown = Extractor(project).show_sql([Request(project.experiments["e"], START, MARCH)], MARCH)
    *inventories, counted = (servers.execute(duck.url, sql) for sql in shown)
    assert [[row[3] for row in rows] for rows in inventories] == [[1], [1]]
    assert {(1,), (1, 5, 25)} <= {tuple(filter(None, row[8:11])) for row in counted}


@pytest.mark.parametrize("engine", ["snowflake", "bigquery", "redshift", "databricks"])
def test_cloud_warehouses_get_their_own_dialect_without_a_driver(engine, monkeypatch):
    monkeypatch.setattr(Warehouse, "_run", lambda *_: pytest.fail("it connected"))
    orders = {"table": "shop.orders", "columns": {"order_id": "id"}}
    events = {"kind": "events", "exposures": {"table": "shop.exposures"}, "orders": orders}
    name, own = "it's \\", {"segments": ["device"], "metrics": {"items": {"kind": "amount"}}}
    for source in (events, {"kind": "daily", "table": "t"}, {"kind": "units", "table": "t"}):
        project = project_of(source, f"{engine}:///shop", {name: own}, timezone="Europe/Berlin")
        shown = Extractor(project).show_sql([Request(project.experiments[name], MARCH, MARCH)], MARCH)
        parsed = [sqlglot.parse_one(sql, engine) for sql in shown]
        assert name in {literal.name for literal in parsed[-1].find_all(sqlglot.exp.Literal)}


def test_the_order_of_adding_does_not_show():
    for seed in range(200):
        squares = [((seed * 7919 + n * 104729) % 10**6 / 100) ** 2 for n in range(1, 30)]
        assert steady(sum(squares)) == steady(sum(reversed(squares))) == steady(sum(sorted(squares)))


@pytest.mark.parametrize(
    "metric",
    [{"kind": "amount", "cap": 20}, {"kind": "amount", "window_days": 7}, {"kind": "mean", "where": "revenue > 0"}],
)
def test_revenue_does_not_stand_in_for_a_metrics_missing_column(duck, metric):
    source = shop(duck, [("e", 1, "a", at(1))], [(1, at(2), 5, 1)])
    with pytest.raises(DataError, match="no column 'items'"):
        read(project_of(source, duck.url, {"e": {"metrics": {"items": metric}}}))


def test_a_denominator_whose_ids_never_match_is_named(duck):
    source = shop(duck, [("e", unit, "a", at(1)) for unit in range(10)], [(1, at(2), 5, 1)])
    visits = duck.table({"unit_id": "bigint", "ts": "naive"}, [(100 + unit, at(2)) for unit in range(10)])
    metrics = {
        "visits": {"kind": "count", "events": {"table": visits}},
        "per_visit": {"kind": "ratio", "numerator": "revenue", "denominator": "visits"},
    }
    project = project_of(source, duck.url, {"e": {"primary": "per_visit"}}, metrics=metrics)
    assert read(project).unmatched == {"per_visit": "the events of visits"}


def test_text_where_a_number_is_needed_is_named_with_its_column(duck):
    source = shop(duck, [("e", 1, "a", at(1))], [(1, at(2), "five", 1)], order_types={"revenue": "text"})
    with pytest.raises(DataError, match="2026-03-02, variant 'a': 'revenue' is not a finite number"):
        read(project_of(source, duck.url))


@pytest.mark.parametrize("where", ["zip = '01234'", "sku = '12345678901234567'", "price > 9"])
def test_a_condition_on_a_file_compares_codes_as_text_and_amounts_as_numbers(tmp_path, where):
    (tmp_path / "units.csv").write_text(
        "day,variant,converted,zip,sku,price\n"
        "2026-03-01,a,1,01234,12345678901234567,10\n"
        "2026-03-01,a,0,1234,12345678901234568,8.5\n"
    )
    source = {"kind": "units", "file": "units.csv", "single_experiment": True}
    project = project_of(source, experiments={"e": {"metrics": {"some": {"where": where}}}}, folder=tmp_path)
    assert totals(read(project), "some") == {"a": (2, 1, 0)}
