"""A store that release 0.1.0 made opens whole."""

import csv
import json
import shutil
import tomllib
from datetime import date
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from nightlift.store import connection
from tests.projects import Shop
from tests.released import shop as released_shop

HERE = Path(__file__).parent
FINISHED, RUNNING = ["daily-finished", "events-finished"], ["daily-running", "events-running"]
DOCUMENTED = ("results", "restatements", "daily_counts", "runs", "deliveries")
LAST_NIGHT = 27


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    file = tmp_path_factory.mktemp("released") / "shop.duckdb"
    released_shop.build(file)
    return file


def upgraded(folder, warehouse, state=None, made=HERE):
    shutil.copy(warehouse, folder)
    shutil.copy(made / "store-0001.db", folder / "state.db")
    shop = Shop(folder, state=state)
    shop.config = tomllib.loads((made / "nightlift.toml").read_text()) | {"state": shop.state}
    shop.config["warehouse"]["url"] = shop.warehouse
    if state:
        copy_to_server(folder / "state.db", state)
    return shop


def copy_to_server(file, url):
    old, tables = sa.create_engine(f"sqlite:///{file}", poolclass=sa.NullPool), sa.MetaData()
    tables.reflect(old)
    with old.connect() as source, sa.create_engine(url, poolclass=sa.NullPool).begin() as server:
        config = Config(attributes={"connection": server})
        config.set_main_option("script_location", str(Path(connection.__file__).with_name("migrations")))
        command.upgrade(config, "0001")
        for name, table in tables.tables.items():
            if name != connection.VERSION_TABLE and (rows := source.execute(table.select()).mappings().all()):
                server.execute(table.insert(), rows)
        server.exec_driver_sql("SELECT setval('nightlift_runs_run_id_seq', MAX(run_id)) FROM nightlift_runs")


@pytest.fixture
def shop(tmp_path, warehouse):
    return upgraded(tmp_path, warehouse)


def released(name, made=HERE):
    return json.loads((made / "results" / f"{name}.json").read_text())


def assert_holds(new, old, path=""):
    """Every released value is there, beside any new keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value, f"{path}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), path
        for pair in zip(new, old, strict=True):
            assert_holds(*pair, path)
    else:
        assert new == (pytest.approx(old, rel=1e-6, abs=1e-6) if isinstance(old, float) else old), path


def assert_as_released(shop, name):
    old = released(name)
    for sentence in ("headline", "summary"):
        del old["verdict"][sentence]
    assert_holds(shop.result(name), old)
    assert_same_counts(shop, name)


def assert_same_counts(shop, name):
    with (HERE / f"results/{name}.csv").open() as old, (shop.output / f"experiments/{name}/daily.csv").open() as new:
        assert list(csv.reader(new)) == list(csv.reader(old))


def expire_before(shop, first):
    tables = {"daily": "day", "exposures": "ts", "orders": "ts", "tickets": "ts"}
    shop.sql(*(f"DELETE FROM {table} WHERE {column} < '{first}'" for table, column in tables.items()))


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_finished_tests_keep_every_figure_when_the_source_has_expired(request, tmp_path, warehouse, kind):
    shop = upgraded(tmp_path, warehouse, request.getfixturevalue("postgres_url") if kind == "postgresql" else None)
    before = {table: shop.stored(table) for table in DOCUMENTED}
    assert [name for name, status in shop.status().items() if status["finished"]] == FINISHED
    before["results"] = [(*row, None, None) for row in before["results"]]  # none had a margin
    assert {table: shop.stored(table) for table in DOCUMENTED} == before

    expire_before(shop, date(2026, 3, 25))
    shop.config["defaults"]["metrics"] = {"added": {"column": "revenue", "better": "lower"}}
    shop.run(LAST_NIGHT + 1, *(f"--experiment={name}" for name in FINISHED), formats="html,json,csv")
    for name in FINISHED:
        assert_as_released(shop, name)


def test_a_stopped_test_and_a_narrow_win_on_sessions_keep_their_verdicts(tmp_path, warehouse):
    shop = upgraded(tmp_path, warehouse, made=HERE / "stopped")
    (shop.folder / "shop.duckdb").unlink()
    shop.run(LAST_NIGHT, formats="html,json")
    for name in FINISHED:
        old = released(name, HERE / "stopped")
        kept = {key: old[key] for key in ("totals", "metrics", "guardrails", "segments", "history")}
        kept["verdict"] = {key: old["verdict"][key] for key in ("status", "variant", "bar")}
        kept["projection"] = {"variants": old["projection"]["variants"]}
        assert_holds(shop.result(name), kept)


def test_reports_need_no_run_first(shop):
    (shop.folder / "shop.duckdb").unlink()
    shop.command("report", "--format", "html,json,csv")
    for name in RUNNING:
        assert_same_counts(shop, name)
    assert shop.result("events-running")["segments"]["device"]["levels"]


def test_running_tests_are_read_again_and_a_backfill_gives_a_finished_one_the_new_amounts(shop):
    shop.run(LAST_NIGHT)
    assert shop.result("events-running")["metric_info"]["revenue"]["window_days"] is None
    assert shop.stored("restatements") == []
    for name in FINISHED:
        shop.backfill(name, LAST_NIGHT)
    shop.assert_equals_a_rebuild(LAST_NIGHT)
    shop.undo("events-finished")
    assert_as_released(shop, "events-finished")


def test_a_running_test_whose_source_has_lost_days_goes_on_with_its_window(shop):
    shop.config["experiments"]["events-running"]["window_days"] = 7
    whole = shop.twin()
    whole.config = json.loads(json.dumps(whole.config, default=str))
    whole.run(LAST_NIGHT + 2)
    del shop.config["experiments"]["events-running"]["window_days"]
    shop.sql("DELETE FROM orders WHERE ts < '2026-03-12'", "DELETE FROM daily WHERE day < '2026-03-12'")
    for night in (LAST_NIGHT + 1, LAST_NIGHT + 2):
        shop.run(night)
    for name in RUNNING:
        assert shop.result(name)["totals"] == whole.result(name)["totals"]
        assert shop.result(name)["verdict"]["status"] == whole.result(name)["verdict"]["status"]
    assert shop.result("events-running")["metric_info"]["revenue"]["window_days"] == 7


def test_days_are_not_adopted_under_sql_that_was_edited_meanwhile(shop):
    shop.sql("DELETE FROM orders WHERE ts < '2026-03-12'")
    shop.config["sources"]["shop"]["orders"] = {"query": "SELECT * REPLACE (revenue * 100 AS revenue) FROM orders"}
    assert "events-running" in shop.run(LAST_NIGHT + 1, expect=1).err.splitlines()[-1]
    assert_as_released(shop, "events-finished")


def test_rows_that_were_counted_as_units_are_never_added_to_users(tmp_path, warehouse):
    shop = upgraded(tmp_path, warehouse, made=HERE / "units")
    first_day = [row for row in shop.stored("daily_counts") if row[1] == "2026-03-08"]
    with shop.without("exposures", "ts < '2026-03-09'"):
        shop.run(15, expect=1)
        assert [name for name, status in shop.status().items() if status["error"]] == ["events-finished"]
        assert set(first_day) < set(shop.stored("daily_counts"))
    shop.run(16)
    shop.assert_equals_a_rebuild(16)
