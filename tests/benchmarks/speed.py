"""Nightlift beside its peers, as ratios from one run. After `make peers`:

    python -m tests.benchmarks.speed [PART ...]

Parts: statistics, analyze, night, events, commands, scale, others. The default is all of them.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from collections import defaultdict
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
import psutil

import nightlift
from nightlift.domain.sums import ANY, SQUARES, UNITS, VALUE
from nightlift.stats.model import ExperimentModel
from tests.benchmarks import by_hand, extraction
from tests.benchmarks.peers import gbstats_command, gbstats_on, running_totals
from tests.benchmarks.with_bayesian_testing import conversion_test, revenue_test
from tests.projects import Shop
from tests.synthetic import START, day, lognormal, observe, plan

ARMS = ["a", "b", "c"]
NIGHTLIFT = [Path(sys.executable).with_name("nightlift")]


class Cost(NamedTuple):
    clock: float
    cpu: float
    megabytes: float  # the most that the process and its children held together


def cost(*command):
    """It waits without polling, since a busy watcher slows the command on a core that the two share."""
    started, has_ended, sizes = time.perf_counter(), threading.Event(), [0]
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def watch_memory():
        while not has_ended.wait(0.2):
            with contextlib.suppress(psutil.Error):
                sizes.append(sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))

    threading.Thread(target=watch_memory).start()
    _, status, usage = os.wait4(process.pid, 0)
    clock = time.perf_counter() - started
    has_ended.set()
    assert status == 0, command
    return Cost(clock, usage.ru_utime + usage.ru_stime, max(sizes) / 1e6)


def row(work, ours, beside, theirs, unit="s"):
    print(f"| {work} | {ours:.3g} {unit} | {beside} | {theirs:.3g} {unit} | {theirs / ours:.1f} |", flush=True)


def experiments(count=200, days=60, start=START):
    """From 30 to 100,000 units a day, so that many early looks have a handful of converters or none."""
    rng, experiment = np.random.default_rng(0), plan(variants=ARMS, start=start, end=start + timedelta(days - 1))
    for seed in range(count):
        rates = 10 ** rng.uniform(-2, -1) * rng.normal(1, 0.03, 3)
        yield experiment, observe(experiment, days, int(10 ** rng.uniform(1.5, 5)), rates, lognormal(), seed)


def daily_shop(folder, count=200, days=60):
    """Every experiment ends on day 60."""
    shop, start = Shop(folder / f"daily-{count}-{days}"), day(61 - days)
    rows = []
    for number, (_, seen) in enumerate(experiments(count, days, start)):
        sums = defaultdict(dict)
        for each in seen.rows:
            sums[each.day, each.variant] |= each.sums
        rows += [(f"test-{number}", *key, *map(own.get, (UNITS, ANY, VALUE, SQUARES))) for key, own in sums.items()]
    columns = ["experiment_id", "day", "variant", "sessions", "conversions", "revenue", "revenue_squared"]
    with duckdb.connect(shop.folder / "shop.duckdb") as warehouse:
        warehouse.execute("DROP TABLE daily").from_df(pd.DataFrame(rows, columns=columns)).create("daily")
    shop.config["defaults"] |= {"variants": ARMS, "start": start, "end": day(60)}
    shop.config["experiments"] = {f"test-{n}": {} for n in range(count)}
    return shop


def job(shop, name, night, *options):
    return cost(*NIGHTLIFT, *name.split(), "--date", day(night), *options, "--config", shop.save())


def statistics(folder):
    studied = list(experiments())
    started = time.process_time()
    for experiment, seen in studied:
        fits = ExperimentModel.of(experiment, seen, day(60)).fits
        assert fits["conversion"].comparison and fits["revenue"].comparison
    ours = time.process_time() - started
    totals = np.array([running_totals(ExperimentModel.of(*each, day(60))) for each in studied])
    started = time.process_time()
    for look in totals.transpose(0, 2, 3, 1).reshape(-1, len(ARMS), 4):
        conversion_test(look)
        revenue_test(look)
    sampled = time.process_time() - started
    row("Statistics for a backfill", ours, "bayesian-testing", sampled, "CPU s")
    row("The same", ours, "gbstats, pairwise only", gbstats_on("time_statistics", totals), "CPU s")


def analyze(folder):
    table = pd.DataFrame(
        {"variant": ["control", "b"], "users": [2743, 2701], "conversions": [895, 872], "revenue": [44702, 45123]}
    )
    arms = table.iloc[:, 1:].to_numpy()

    def milliseconds(work):
        return 1000 * np.median(timeit.repeat(work, number=1, repeat=200))

    ours = milliseconds(lambda: nightlift.analyze(table, weekly_units=2500))
    row(
        "`nightlift.analyze`, warm",
        ours,
        "bayesian-testing",
        milliseconds(lambda: (conversion_test(arms), revenue_test(arms))),
        "ms",
    )


def night(folder):
    shop = daily_shop(folder)
    job(shop, "run", 59, "--format", "json")
    twin = shop.twin()
    shutil.copy(shop.folder / "state.db", twin.folder)
    full, rerun, json_only = job(shop, "run", 60), job(shop, "run", 60), job(twin, "run", 60, "--format", "json")
    script = cost(sys.executable, "-m", "tests.benchmarks.plain_script", shop.warehouse, folder)
    row(f"A night of 200, HTML and PDF ({full.megabytes:.0f} MB in all)", full.clock, "a plain script", script.clock)
    row("That night with `--format json`", json_only.clock, "the full night", full.clock)
    row("A rerun with nothing changed", rerun.clock, "the full night", full.clock)


def events(folder):
    url = f"duckdb:///{folder}/events.duckdb"
    extraction.build_shop(url, "duckdb", 20_000_000, 1_000_000)
    shop = Shop(folder / "events", url)
    shop.config["defaults"] |= {"source": "shop", "start": extraction.START}
    shop.config["experiments"] = {f"test-{n}": {} for n in range(extraction.EXPERIMENTS)}
    last = (extraction.LAST - day(0)).days
    job(shop, "run", last - 1, "--format", "json")
    last_night = (shop.folder / "state.db").read_bytes()
    query = by_hand.totals("duckdb", extraction.START, extraction.LAST)
    ours, theirs = [], []
    for _ in range(3):
        (shop.folder / "state.db").write_bytes(last_night)
        ours.append(job(shop, "run", last, "--format", "json").clock)
        theirs.append(cost(*gbstats_command("recompute", folder / "events.duckdb", query)).clock)
    row("The 60th night from 20M events", min(ours), "full recompute, then gbstats", min(theirs))


def commands(folder):
    shop = daily_shop(folder)
    job(shop, "run", 60, "--format", "json")

    def least(*command):
        return min(cost(*command).clock for _ in range(7))

    pandas = least(sys.executable, "-c", "import pandas")
    row("`--help`", least(*NIGHTLIFT, "--help"), "importing pandas", pandas)
    row("`status`, 200 experiments", least(*NIGHTLIFT, "status", "--config", shop.file), "importing pandas", pandas)


def units_file(folder, rows):
    path = folder / f"units-{rows}.csv"
    duckdb.sql(
        f"""COPY (SELECT DATE '2026-03-01' + CAST(i % 28 AS INT) AS day, 'country ' || HASH(i * 7) % 40 AS country,
            CASE WHEN HASH(i) % 2 = 0 THEN 'control' ELSE 'treatment' END AS variant,
            CASE WHEN HASH(-i) % 20 = 0 THEN HASH(i * 3) % 50000 / 100 ELSE 0 END AS revenue
        FROM range({rows}) AS s(i)) TO '{path}'"""
    )
    return path


def scale(folder):
    def grows(work, usual, large):
        print(
            f"| {work} | {large.clock:.3g} s, {large.megabytes:.0f} MB | a tenth of the size | {usual.clock:.3g} s, "
            f"{usual.megabytes:.0f} MB | "
            f"grows {large.clock / usual.clock:.1f} and {large.megabytes / usual.megabytes:.1f} times |",
            flush=True,
        )

    usual, many, long = daily_shop(folder), daily_shop(folder, 2000), daily_shop(folder, 200, 600)
    first = job(usual, "run", 60, "--format", "json")
    grows("2,000 experiments, JSON", first, job(many, "run", 60, "--format", "json"))
    grows("600 days, JSON", first, job(long, "run", 60, "--format", "json"))
    grows("The weekly email, 2,000 experiments", *(job(shop, "email", 60, "--dry-run") for shop in (usual, many)))
    grows("`analyze`, 10M rows", *(cost(*NIGHTLIFT, "analyze", units_file(folder, rows)) for rows in (10**6, 10**7)))


def others(folder):
    """Interfaces without a peer, each beside the nearest plainer thing."""
    shop = daily_shop(folder, 35, 140)
    first = job(shop, "run", 60)
    row("`backfill` of one of 35, 140 days", job(shop, "backfill test-3", 60).clock, "their first `run`", first.clock)
    row("`email`, 35 PDFs on disk", job(shop, "email", 60, "--dry-run").clock, "their first `run`", first.clock)
    frame = pd.read_csv(units_file(folder, 300_000))
    plain, segmented = (
        min(timeit.repeat(lambda s=s: nightlift.analyze(frame, segments=s), number=1)) for s in ([], ["country"])
    )
    row("`analyze` of 300,000 units by 40 levels", 1000 * segmented, "without segments", 1000 * plain, "ms")
    shown = min(timeit.repeat(nightlift.analyze(frame)._repr_html_, number=1))
    row("The notebook display", 1000 * shown, "its analysis", 1000 * plain, "ms")


def main(names):
    parts = {part.__name__: part for part in (statistics, analyze, night, events, commands, scale, others)}
    print("| work | Nightlift | beside | it takes | ratio |\n|---|---|---|---|---|")
    for name in names or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
