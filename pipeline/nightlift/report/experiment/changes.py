"""What has changed since an earlier result, about a week before."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

from nightlift.domain.report_input import Headline, Restatement
from nightlift.report.experiment.shown import STATUS_NAMES, WITHOUT_FIGURES, ShownResult
from nightlift.report.experiment.weekly import Weekly

_MOST_RESTATED_DAYS = 5


def title(shown: ShownResult, before: Headline | None) -> str:
    if before and before.through:
        return shown.words.say("Since {day}", day=before.through)
    return shown.words.say("Restated days")


def sentences(shown: ShownResult, before: Headline | None, restatements: Sequence[Restatement]) -> Iterator[str]:
    if before:
        yield from _movement(shown, before)
    by_day: defaultdict[date, list[Restatement]] = defaultdict(list)
    for restatement in restatements:
        by_day[restatement.day].append(restatement)
    days = sorted(by_day)
    for day in days[-_MOST_RESTATED_DAYS:]:
        yield _restated(shown, day, by_day[day])
    if earlier := days[:-_MOST_RESTATED_DAYS]:
        yield shown.words.say_count(
            "{count} earlier day was restated too.", "{count} earlier days were restated too.", len(earlier)
        )
    if before and not days:
        yield shown.words.say("No day was restated.")


def _movement(shown: ShownResult, before: Headline) -> Iterator[str]:
    words, variant = shown.words, before.variant
    if before.status == shown.status:
        yield words.say("The verdict is still “{now}”.", now=shown.status_name)
    else:
        yield words.say(
            "The verdict went from “{then}” to “{now}”.", then=STATUS_NAMES[before.status], now=shown.status_name
        )
    if not before.is_judged_like(shown.result):
        yield words.say("It was judged on another metric or margin then.")
        return
    if shown.leader is None or before.status in WITHOUT_FIGURES or variant is None or variant not in shown.treatments:
        return
    now = shown.primary.estimates[variant]
    old, new = words.probability(before.chance), words.probability(shown.chance(now))
    if shown.margin:
        yield words.say(
            "Chance that {variant} is within the margin: {new}, from {old}.", variant=variant, old=old, new=new
        )
    else:
        yield words.say("Chance that {variant} beats control: {new}, from {old}.", variant=variant, old=old, new=new)
    if before.lift is not None and now.lift is not None:
        yield words.say("Lift: {new}, from {old}.", old=words.lift(before.lift), new=words.lift(now.lift))
    weekly = Weekly.of(shown)
    if weekly and before.weekly_gain is not None:
        gain = weekly.projection.variants[variant].gain_over_control
        old, new = weekly.amount(before.weekly_gain, signed=True), weekly.amount(gain, signed=True)
        yield words.say("Weekly gain: {new}, from {old}.", old=old, new=new)
    if mark := shown.blocked_mark(variant):
        yield f"{mark}."


def _restated(shown: ShownResult, day: date, parts: list[Restatement]) -> str:
    words = shown.words
    moved = {
        shown.units: words.fixed(sum(part.units for part in parts), signed=True),
        words.say("conversions"): words.fixed(sum(part.conversions for part in parts), signed=True),
    }
    if revenues := [part.revenue for part in parts if part.revenue is not None]:
        moved[words.say("revenue")] = words.amount(sum(revenues), "money", signed=True)
    listed = ", ".join(f"{name} {change}" for name, change in moved.items())
    return words.say("{day} was restated: {changes}.", day=words.short_day(day), changes=listed)
