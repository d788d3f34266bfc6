"""Each command and each kind of metric, as a whole command, at a usual size and at ten times that.

python -m tests.benchmarks.sizes [commands] [metrics]
"""

import sys
import tempfile
from pathlib import Path

import duckdb

from tests import servers
from tests.benchmarks import extraction
from tests.benchmarks.speed import NIGHTLIFT, cost, daily_shop, job
from tests.projects import Shop
from tests.synthetic import day

VISITS = {"events": {"table": "visits"}}
METRICS = {
    "conversion and revenue": {},
    "a rate": {"kind": "rate", **VISITS, "where": "page = 3"},
    "a rate on day 7": {"kind": "rate", **VISITS, "after_days": 7, "window_days": 1},
    "a count": {"kind": "count", **VISITS},
    "a signed amount": {"kind": "amount", **VISITS, "column": "change"},
    "an amount capped at p99": {"kind": "amount", **VISITS, "column": "ms", "cap": "p99"},
    "a mean": {"kind": "mean", **VISITS, "column": "ms"},
    "a ratio": {"kind": "ratio", "numerator": "revenue", "denominator": "visits"},
}


def show(work, usual, large):
    cells = [f"{each.clock:.2g} s, {each.megabytes:.0f} MB" for each in (usual, large)]
    print(f"| {work} | {' | '.join(cells)} | {large.clock / usual.clock:.1f} |", flush=True)


def project_commands(folder, count):
    """Half of the experiments have a decision, and all are listed in a spreadsheet."""
    shop = daily_shop(folder, count)
    rows = [f"{name},{f'b,{day(60)}' if number % 2 else ','}" for number, name in enumerate(shop.config["experiments"])]
    (shop.folder / "experiments.csv").write_text("\n".join(["experiment_id,decision,decision_on", *rows]))
    shop.config |= {"experiments": {}, "registry": {"file": "experiments.csv"}}
    job(shop, "run", 59, "--format", "json")

    def command(line):
        return cost(*NIGHTLIFT, *line.split(), "--config", shop.file)

    return {
        "`run --format json`, a later night": job(shop, "run", 60, "--format", "json"),
        "`report --format html`, with the index and the programme": command("report --format html"),
        "`report` of one experiment, with the programme's PDF": command("report --experiment test-3"),
        "`backfill` of one": job(shop, "backfill test-3", 60),
        "`validate`": command("validate"),
        "`status`": command("status"),
        "`history`": command("history test-3"),
        "`plan --like`": command("plan --like test-1 --lift 5%"),
    }


def table_commands(folder, scale):
    visits, totals = folder / f"visits-{scale}.csv", folder / f"totals-{scale}.csv"
    duckdb.sql(
        f"""COPY (SELECT DATE '2026-03-01' + CAST(i % 28 AS INT) AS day, HASH(i) % {200_000 * scale} AS user_id,
            CASE WHEN HASH(user_id) % 2 = 0 THEN 'control' ELSE 'treatment' END AS variant,
            CASE WHEN HASH(-i) % 20 = 0 THEN HASH(i * 3) % 50000 / 100 ELSE 0 END AS revenue
        FROM range({1_000_000 * scale}) AS s(i)) TO '{visits}';
        COPY (SELECT DATE '2024-03-01' + CAST(d AS INT) AS day, variant,
            SUM(1000 + HASH(d, variant) % 50) OVER so_far AS users,
            SUM(40 + HASH(variant, d, 1) % 20) OVER so_far AS conversions
        FROM range({60 * scale}) AS s(d), (VALUES ('control'), ('treatment')) AS v(variant)
        WINDOW so_far AS (PARTITION BY variant ORDER BY d)) TO '{totals}'"""
    )
    traffic = f"--daily-units {5000 * scale} --rate 5%".split()
    return {
        "`plan --daily-units 5000`": cost(*NIGHTLIFT, "plan", *traffic),
        "`analyze` of 1M rows with returning users": cost(*NIGHTLIFT, "analyze", visits),
        "`analyze --cumulative` of 60 days": cost(*NIGHTLIFT, "analyze", totals, "--cumulative"),
    }


def commands(folder):
    usual, large = (project_commands(folder, 200 * scale) | table_commands(folder, scale) for scale in (1, 10))
    for work in usual:
        show(work, usual[work], large[work])


def events_shop(folder, exposures):
    """A user has 20 exposures, an order and 5 visits during the tests, and as many a day before them."""
    url = f"duckdb:///{folder}/events-{exposures}.duckdb"
    extraction.build_shop(url, "duckdb", exposures, exposures // 20)
    servers.execute(
        url,
        f"""CREATE TABLE visits AS SELECT HASH(order_id, n) % {exposures // 20} AS unit_id, ts,
            HASH(n, order_id, 1) % 10 AS page, 100 + HASH(n, order_id, 2) % 900 AS ms, CAST(ms AS INT) - 400 AS change
        FROM orders, range(5) AS s(n) ORDER BY ts""",
    )
    return url


def first_and_later_night(folder, url, metric):
    shop = Shop(Path(tempfile.mkdtemp(dir=folder)), url)
    shop.config["metrics"] = {"visits": {"kind": "count", **VISITS}}
    shop.config["defaults"] |= {"source": "shop", "start": extraction.START}
    if metric:
        shop.config["metrics"]["judged"] = metric
        shop.config["defaults"]["primary"] = "judged"
    shop.config["experiments"] = {f"test-{n}": {} for n in range(extraction.EXPERIMENTS)}
    return [job(shop, "run", night, "--format", "json") for night in (59, 60)]


def metrics(folder):
    urls = [events_shop(folder, exposures) for exposures in (500_000, 5_000_000)]
    for name, metric in METRICS.items():
        usual, large = (first_and_later_night(folder, url, metric) for url in urls)
        show(f"{name}, from an empty store", usual[0], large[0])
        show(f"{name}, the next night", usual[1], large[1])


def main(names):
    print("| work | usual | ten times | time grows |\n|---|---|---|---|")
    for part in (commands, metrics):
        if part.__name__ in names or not names:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
