"""What was published, and what restatements did to it."""

import json

import pytest

import nightlift
from tests.synthetic import day

WINDFALL = "UPDATE daily SET conversions = conversions + 200, revenue = revenue + 10000 WHERE variant = 'b' AND day >= "


def test_a_restatement_that_changes_a_verdict_is_logged_returned_and_kept(any_shop):
    shop = any_shop.add("x", rates=0.05)
    shop.run(10)
    shop.sql(f"{WINDFALL} '{day(9)}'")
    assert "x: a restatement changed the verdict from keep_running to ship" in shop.run(11).err
    assert "restatement" not in shop.run(12).err

    first, second, _ = json.loads(shop.command("history", "x", "--json").out)
    assert (first["result"]["through"], first["result"]["status"]) == (str(day(10)), "keep_running")
    assert (second["result"]["chosen_variant"], second["verdict_restated_from"]) == ("b", "keep_running")
    assert second["restatements"][0] == {
        "day": str(day(9)),
        "variant": "b",
        "units": 0,
        "conversions": 200,
        "revenue": 10000,
    }
    printed = shop.command("history", "x").out
    assert all(part in printed for part in ("ship b", "+10,000.00", "from keep_running to ship"))


def test_a_verdict_that_a_new_day_changes_is_not_called_restated(shop):
    shop.add("x", rates=0.05).run(10)
    shop.sql(f"{WINDFALL} '{day(11)}'", f"UPDATE daily SET conversions = conversions + 1 WHERE day = '{day(10)}'")
    summary = nightlift.run(shop.save(), date=day(11), formats="json")
    assert summary.verdict_changes == [("x", day(11), "keep_running", "ship", False)]
    assert summary.briefings[0].restated_verdict is None


def test_with_a_margin_an_earlier_chance_is_that_of_being_within_it(shop):
    shop.add("x", rates=0.05, margin=0.1).run(8)
    then = shop.result("x")["metrics"]["revenue"]["b"]
    assert then["prob_within_margin"] > then["prob_beat_control"] + 0.1
    printed = shop.run(15, formats="html").out
    assert f"from {then['prob_within_margin']:.1%}." in (shop.output / "experiments/x/report.html").read_text()
    assert all("within the 10% margin" in text for text in (printed, (shop.output / "index.html").read_text()))

    first = json.loads(shop.command("history", "x", "--json").out)[0]["result"]
    assert first["margin"] == 0.1
    assert all(first[chance] == then[chance] for chance in ("prob_beat_control", "prob_within_margin"))
    assert f"{then['prob_within_margin']:.1%}" in shop.command("history", "x").out


@pytest.mark.parametrize("edit", [{"primary": "conversion"}, {"margin": 0.5}])
def test_figures_are_not_compared_with_those_of_another_metric_or_margin(shop, edit):
    shop.add("x", rates=0.05).run(8)
    shop.run(14)
    shop.config["experiments"]["x"] |= edit
    shop.sql(f"UPDATE daily SET conversions = conversions + 1 WHERE day = '{day(13)}'")
    assert "restatement changed" not in shop.run(15, formats="html").err
    page = (shop.output / "experiments/x/report.html").read_text()
    assert "judged on another metric or margin" in page
    assert "Lift: " not in page


def test_history_hides_untrusted_figures_and_outlives_the_config(shop):
    shop.add("x", variants={"a": 70, "b": 30}).add("y")
    assert "Nothing has been published" in shop.command("history", "x").out
    shop.run(5)
    del shop.config["experiments"]["x"]
    [entry] = json.loads(shop.command("history", "x", "--json").out)
    assert (entry["result"]["status"], entry["result"]["lift"]) == ("do_not_trust", None)
    assert "no experiment 'z'" in shop.command("history", "z", expect=2).err


def test_every_metric_is_stored_with_the_forecast(shop):
    shop.add("x", metrics={"again": {"column": "conversions"}}).run(20)
    result = shop.result("x")
    rows = shop.stored("metric_results", "metric, variant, role, lift, forecast_gain")
    treated = {metric: rest for metric, variant, *rest in rows if variant == "b"}
    assert treated.keys() == result["metrics"].keys()
    forecast = result["projection"]["variants"]["b"]["forecast_gain"]
    assert treated["revenue"] == ["primary", result["metrics"]["revenue"]["b"]["lift"], forecast]
    assert treated["again"] == ["guardrail", result["metrics"]["again"]["b"]["lift"], None]


@pytest.mark.parametrize("options", [[], ["--run", 1], ["--force"]])
def test_there_must_be_something_to_undo(shop, options):
    shop.add("x").run(5)
    stored = shop.whole_store()
    shop.undo("x", *options, expect=2)
    assert shop.whole_store() == stored


def test_an_undo_can_be_rehearsed_and_undone_and_spans_later_nights(any_shop):
    shop = any_shop.add("x", rates=0.05)
    shop.run(10)
    first = shop.files()
    shop.sql(f"{WINDFALL} '{day(2)}'")
    shop.backfill("x", 10)
    shop.run(12)
    latest, stored = shop.files(), shop.whole_store()
    assert "After: keep_running" in shop.undo("x", "--dry-run").out
    assert shop.whole_store() == stored
    shop.undo("x")
    assert (shop.files(), len(shop.stored("daily_counts"))) == (first, 20)
    shop.undo("x")
    assert (shop.files(), len(shop.stored("daily_counts"))) == (latest, 24)


def test_a_bug_in_one_experiment_stays_its_own(shop, monkeypatch):
    from nightlift.sync import update

    def merge(reading, load_versions, merge=update.merge):
        return 1 / 0 if reading.plan.experiment.id == "bad" else merge(reading, load_versions)

    monkeypatch.setattr(update, "merge", merge)
    assert "bad: This is a bug" in shop.add("bad").add("good").run(5, expect=1).err
    assert shop.result("good")["through"] == str(day(5))
