import json

import numpy as np
import pytest
from scipy import stats

from nightlift.stats.analysis import analyze_experiment
from nightlift.stats.decision.bar import nightly_bars
from nightlift.stats.decision.forecast import LogLift
from nightlift.stats.decision.power import verdict_chances
from nightlift.stats.planning import Design
from tests.projects import Shop, nightlift
from tests.stats.shops import ReturningShop
from tests.synthetic import day, plan, result_of


def test_the_chances_of_a_verdict_against_sampled_nights():
    days, gain, tonight = np.arange(11, 29), 0.02, LogLift(0.01, np.sqrt(0.016 / 10))
    variances, bars = 0.016 / days, nightly_bars((1.0,) * 28, 28, 0.05)[10:]
    daily = np.random.default_rng(0).normal(gain, np.sqrt(0.016), (100_000, len(days)))
    scores = (10 * tonight.value + daily.cumsum(axis=1)) / days / np.sqrt(variances)
    sampled = [(side * scores > stats.norm.ppf(bars)).any(axis=1).mean() for side in (1, -1)]
    assert np.ravel(verdict_chances(np.array([gain]), variances, bars, tonight)) == pytest.approx(sampled, abs=5e-3)


@pytest.mark.parametrize(("daily_units", "rate", "lift"), [(5000, 0.05, 0.08), (300, 0.4, -0.12)])
def test_the_planned_days_find_the_lift_four_times_in_five(daily_units, rate, lift):
    design, rng = Design.of_rate(daily_units, rate, 2), np.random.default_rng(0)
    days = design.days_needed(lift)
    control, arm = (
        rng.binomial(daily_units // 2, own, (20_000, days)).cumsum(axis=1) for own in (rate, rate * (1 + lift))
    )
    error = np.sqrt(1 / control + 1 / arm - 4 / (daily_units * np.arange(1, days + 1)))
    found = np.sign(lift) * np.log(arm / control) / error > stats.norm.ppf(nightly_bars((1.0,) * days, days, 0.05))
    assert found.any(axis=1).mean() == pytest.approx(0.81, abs=0.02)
    assert design.power(design.detectable_lift(days), days) == pytest.approx(0.8, abs=0.005)


def test_the_detectable_lift_allows_for_new_users_running_out():
    experiment, shop = plan(primary="conversion"), ReturningShop(users=20_000, visits=11, buying=0.2)
    observed = shop.observe(experiment, seed=0)
    early, last = (analyze_experiment(experiment, observed, day(night)).progress.detectable_lift for night in (7, 28))
    assert early == pytest.approx(last, rel=0.25)  # steady traffic would say half of it


def test_waiting_is_worthwhile_only_for_a_test_that_can_finish():
    def chance(units, control, treatment):
        rows = [(n, arm, units, own) for n in range(1, 15) for arm, own in (("a", control), ("b", treatment))]
        return result_of(*rows).progress.chance_of_verdict

    assert chance(60, 3, 3) < 0.2
    assert chance(2500, 125, 134) > 0.5
    assert chance(2500, 125, 200) is None


def test_plan_from_a_rate_needs_no_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    traffic = ("plan", "--daily-units", "5000", "--rate", "5%")
    assert json.loads(nightlift(*traffic, "--lift", "0.06", "--json").out)["days"] == 31
    assert "    4  +6.3%" in nightlift(*traffic).out
    assert "Even 365 days" in nightlift(*traffic, "--lift", "0.1%").out


def test_plan_like_a_stored_experiment(tmp_path):
    shop = Shop(tmp_path).add("past", primary="conversion")
    assert "nightlift run" in shop.command("plan", "--like", "past", expect=1).err
    shop.run(28)
    result = shop.result("past")
    units, rate = sum(own["units"] for own in result["totals"].values()), result["metrics"]["conversion"]["a"]["mean"]
    planned = json.loads(shop.command("plan", "--like", "past", "--lift", "10%", "--json").out)
    assert planned["days"] == pytest.approx(Design.of_rate(units / 28, rate, 2).days_needed(0.1), rel=0.15)

    (tmp_path / "experiments.csv").write_text("experiment_id,primary\npast,conversion\n")
    shop.config |= {"experiments": {}, "registry": {"file": "experiments.csv"}}
    assert json.loads(shop.command("plan", "--like", "past", "--lift", "10%", "--json").out) == planned


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--rate 0.05", "either --like"),
        ("--like x --rate 0.05 --daily-units 9", "either --like"),
        ("--daily-units 100 --rate 0", "--rate"),
        ("--daily-units 0 --rate 0.05", "--daily-units"),
        ("--daily-units 100 --rate 0.05 --lift 5", "0.05 or 5%"),
        ("--daily-units 100 --rate 0.8 --lift 50%", "cannot change"),
        ("--daily-units 100 --rate 0.05 --lift 0", "margin"),
    ],
)
def test_plan_refuses_what_has_no_answer(arguments, words):
    assert words in nightlift("plan", *arguments.split(), expect=2).err
