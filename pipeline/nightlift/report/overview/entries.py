"""Many experiments at a glance, action first: the index, the email and the terminal's table.

It reads no `history`, `curves` or `segments`, so it can be made from stored summaries alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import groupby
from typing import Literal, NamedTuple

from nightlift.domain.report_input import Headline, ReportInput
from nightlift.domain.text import Text
from nightlift.report.experiment import notices
from nightlift.report.experiment.facts import chance_and_bar, day_of_plan
from nightlift.report.experiment.metrics import change_of
from nightlift.report.experiment.shown import STATUS_NAMES, WITHOUT_FIGURES, ShownResult
from nightlift.report.experiment.summary import Summary, chance_of_verdict, summarise
from nightlift.report.experiment.weekly import Weekly
from nightlift.report.language.wording import Wording

Need = Literal["problem", "decide", "running", "waiting", "decided", "finished"]

_TITLES: dict[Need, Text] = {
    "problem": Text("Data problems"),
    "decide": Text("To decide"),
    "running": Text("Running"),
    "waiting": Text("No data yet"),
    "decided": Text("Decided"),
    "finished": Text("Finished"),
}
_NEWS_LASTS = timedelta(14)


@dataclass(frozen=True)
class Entry:
    """One experiment's row. What may not be shown, or is not known, is empty."""

    briefing: ReportInput
    need: Need
    name: str
    status: str  # a verdict's, or "none"
    verdict: str
    alert: str  # the failed run or stale data
    summary: Summary = Summary("", "")  # noqa: RUF009
    variant: str = ""
    remark: str = ""  # what the verdict and the figures alone would leave unclear
    gain: str = ""  # a week's if the test is judged on it, and otherwise the primary metric's lift
    gain_range: str = ""
    gain_unit: str = ""
    gain_note: str = ""  # the figure to plan with, or the weekly gain beside a lift
    blocked: str = ""  # by which guardrails
    chance: str = ""
    chance_note: str = ""  # what it is the chance of, unless that is to beat control
    bar: str = ""
    day: str = ""
    through: str = ""
    change: str = ""
    warnings: str = ""
    advice: str = ""  # what to do about failed checks
    trouble: str = ""  # the alert in a word or two
    restated_verdict: str = ""
    decision: str = ""

    @property
    def needs_action(self) -> bool:
        return self.need in ("problem", "decide")

    @property
    def heading(self) -> str:
        """What a run of short rows has in common."""
        return f"{self.trouble} ({self.verdict})" if self.trouble else self.verdict


class _Gain(NamedTuple):
    figure: str = ""
    range: str = ""
    unit: str = ""
    note: str = ""


class Group(NamedTuple):
    need: Need
    title: str
    entries: list[Entry]


def entries_of(briefings: Sequence[ReportInput], words: Wording, *, with_changes: bool = True) -> list[Entry]:
    """Most urgent first. Experiments that finished some weeks before the newest data come last."""
    days = [briefing.result.through for briefing in briefings if briefing.result and briefing.result.through]
    old = max(days) - _NEWS_LASTS if days else date.min
    return sorted((_entry(briefing, words, old, with_changes) for briefing in briefings), key=_urgency)


def grouped(entries: Sequence[Entry], words: Wording) -> list[Group]:
    return [Group(need, words.text(_TITLES[need]), list(same)) for need, same in groupby(entries, lambda e: e.need)]


def count_by_need(entries: Sequence[Entry], words: Wording) -> str:
    """Such as "2 to decide, 1 data problem, 9 running"."""
    count = {need: sum(entry.need == need for entry in entries) for need in _TITLES}
    parts: dict[Need, str] = {
        "decide": words.say("{count} to decide", count=count["decide"]),
        "problem": words.say_count("{count} data problem", "{count} data problems", count["problem"]),
        "running": words.say("{count} running", count=count["running"]),
        "waiting": words.say("{count} without data yet", count=count["waiting"]),
        "decided": words.say("{count} decided", count=count["decided"]),
        "finished": words.say("{count} finished", count=count["finished"]),
    }
    return ", ".join(part for need, part in parts.items() if count[need]) or words.say("No experiments")


def _urgency(entry: Entry) -> tuple[int, bool, bool, bool, int, float, str, str]:
    briefing, result = entry.briefing, entry.briefing.result
    has_stake = entry.gain and not entry.blocked
    stake = abs(Headline.of(result).weekly_gain or 0) if result and has_stake else 0
    return (
        list(_TITLES).index(entry.need),
        not briefing.error,
        not briefing.stale,
        not entry.restated_verdict,
        list(STATUS_NAMES).index(result.verdict.status) if result else 0,
        -stake,
        entry.name.casefold(),
        briefing.experiment,
    )


def _need(briefing: ReportInput, old: date) -> Need:
    result = briefing.result
    if briefing.error or briefing.stale:
        return "problem"
    if briefing.decision:
        return "decided"
    if result is None:
        return "waiting"
    progress = result.progress
    last_news = briefing.restated_verdict.on if briefing.restated_verdict else result.through
    if progress and progress.finished and last_news and last_news < old:
        return "finished"
    if result.verdict.status == "do_not_trust":
        return "problem"
    is_over = progress and (progress.stopped or progress.finished)
    if result.verdict.status in ("keep_running", "not_enough_data") and not is_over:
        return "running"
    return "decide"


def _trouble(briefing: ReportInput, words: Wording) -> str:
    if briefing.error:
        return words.say("Failed run")
    return words.say("Stale data") if briefing.stale else ""


def _entry(briefing: ReportInput, words: Wording, old: date, with_changes: bool) -> Entry:
    result = briefing.result
    entry = Entry(
        briefing,
        _need(briefing, old),
        name=words.isolated(briefing.name),
        status="none",
        verdict=words.say("No result"),
        alert=notices.run_alert(briefing, words),
        trouble=_trouble(briefing, words),
        restated_verdict=notices.restated_verdict(briefing, words),
        decision=notices.decision(briefing, words),
    )
    if result is None:
        return entry
    shown = ShownResult(result, words)
    summary = summarise(shown)
    gain = _gain(shown)
    chance, bar = chance_and_bar(shown, shown.chance(shown.lead))
    may_be_another_year = entry.need in ("finished", "decided") or briefing.stale
    dated = words.day if may_be_another_year else words.short_day
    warnings = sum(check.status == "warn" for check in result.checks)
    return replace(
        entry,
        status=shown.status,
        verdict=shown.status_name,
        summary=summary,
        variant=words.isolated(shown.leader or ""),
        remark=_remark(shown, summary),
        gain=gain.figure,
        gain_range=gain.range,
        gain_unit=gain.unit,
        gain_note=gain.note,
        blocked=shown.blocked_mark(shown.leader),
        chance=chance,
        chance_note=words.say("within the {margin} margin", margin=shown.margin) if chance and shown.margin else "",
        bar=bar,
        day=_day(shown),
        through=dated(shown.data_through) if shown.data_through else "",
        change=_change(shown, briefing.last_week) if with_changes else "",
        warnings=words.say_count("{count} warning", "{count} warnings", warnings) if warnings else "",
        advice=" ".join(words.text(check.advice) for check in result.checks if check.status == "fail" and check.advice),
    )


def _remark(shown: ShownResult, summary: Summary) -> str:
    words = shown.words
    if not shown.trusted:
        return summary.details
    if shown.status == "inconclusive" or shown.margin or shown.is_held_back or shown.result.verdict.waiting_for:
        return summary.headline
    if shown.is_fading:
        return words.say("The lift fades with time since first exposure.")
    return chance_of_verdict(shown)


def _day(shown: ShownResult) -> str:
    progress = shown.result.progress
    if progress and progress.stopped:
        return shown.words.say("Stopped, day {day}", day=progress.day)
    return day_of_plan(shown)


def _gain(shown: ShownResult) -> _Gain:
    """What the verdict rests on comes first."""
    weekly, primary, lead = Weekly.of(shown), shown.primary, shown.lead
    if weekly and weekly.gain and weekly.is_of_primary and not shown.margin:
        gain, note = weekly.gain, ""
        if weekly.forecast:
            note = shown.words.say("plan with {amount}", amount=weekly.amount(weekly.forecast.size, signed=True))
        return _Gain(
            weekly.amount(gain.size, signed=True), weekly.signed_range((gain.low, gain.high)), weekly.period, note
        )
    if change_of(lead) is None:
        return _Gain()
    note = _weekly_note(weekly, shown.words) if weekly else ""
    return _Gain(primary.change(lead), primary.change_range(lead), primary.name_beside(lead), note)


def _weekly_note(weekly: Weekly, words: Wording) -> str:
    if (gain := weekly.forecast or weekly.gain) is None:
        return ""
    amount = weekly.with_period(weekly.amount(gain.size, signed=True))
    if weekly.needs_naming:
        amount = words.say("{amount} in {metric}", amount=amount, metric=words.say("revenue"))
    return words.say("plan with {amount}", amount=amount) if weekly.forecast else amount


def _change(shown: ShownResult, before: Headline | None) -> str:
    words = shown.words
    if before is None or before.through is None:
        return words.say("New")
    day = words.short_day(before.through)
    if before.status != shown.status:
        return words.say("Was: {verdict} ({day})", verdict=STATUS_NAMES[before.status], day=day)
    if not before.is_judged_like(shown.result):
        return words.say("Judged on another metric or margin on {day}", day=day)
    if shown.status in WITHOUT_FIGURES or before.chance is None:
        return words.say("No change since {day}", day=day)
    if before.variant != shown.leader:
        return words.say("{variant} led on {day}", variant=before.variant or "", day=day)
    return words.say("Chance was {chance} on {day}", chance=words.probability(before.chance), day=day)
