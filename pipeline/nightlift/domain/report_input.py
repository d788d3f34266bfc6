"""What a report says about an experiment beyond tonight's numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, Protocol, Self

from nightlift.domain.result import Result, Status


class Chances(Protocol):
    """An estimate, or a stored copy of one."""

    @property
    def prob_beat_control(self) -> float | None: ...

    @property
    def prob_within_margin(self) -> float | None: ...


def judged_chance(chances: Chances, margin: float | None) -> float | None:
    """The one that must clear the bar."""
    return chances.prob_within_margin if margin else chances.prob_beat_control


class JudgedOn(NamedTuple):
    """Two results' figures can be compared only if this is the same."""

    metric: str
    margin: float | None

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(result.primary, result.method.margin or None)


class Headline(NamedTuple):
    """The gist of one night's result. Under `do_not_trust` it holds no variant and no figure."""

    through: date | None
    status: Status
    variant: str | None = None  # the treatment that the figures describe
    chance: float | None = None  # to beat control, or to be within the margin
    lift: float | None = None
    weekly_gain: float | None = None
    judged_on: JudgedOn | None = None  # an email stored in format 0001 does not say, but had no margin

    @classmethod
    def of(cls, result: Result) -> Self:
        status, leader = result.verdict.status, result.verdict.leader
        if leader is None:
            return cls(result.through, status, judged_on=JudgedOn.of(result))
        estimate = result.metrics[result.primary][leader]
        gain = result.projection.variants[leader].gain_over_control if result.projection else None
        chance = judged_chance(estimate, result.method.margin)
        return cls(result.through, status, leader, chance, estimate.lift, gain, JudgedOn.of(result)).guarded()

    def guarded(self) -> Self:
        hidden = self.status == "do_not_trust" or self.variant is None
        return type(self)(self.through, self.status, judged_on=self.judged_on) if hidden else self

    def is_judged_like(self, result: Result) -> bool:
        return JudgedOn.of(result) == (self.judged_on or JudgedOn(result.primary, None))


class Restatement(NamedTuple):
    """How a stored day changed when it was read again: new less old."""

    day: date
    variant: str
    units: int
    conversions: int
    revenue: float | None


class RestatedVerdict(NamedTuple):
    """A verdict that changed because days which were already stored did."""

    on: date
    before: Status
    after: Status


class Decision(NamedTuple):
    """What the team chose, which need not be what the verdict advised."""

    variant: str
    on: date | None = None
    note: str = ""


@dataclass(frozen=True)
class ReportInput:
    """One experiment as the report, the index and the email present it."""

    experiment: str
    name: str
    folder: str  # under `<output>/experiments/`; empty for a report that stands alone
    result: Result | None  # None until there are data
    source: str = ""  # in words, for the provenance note
    error: str | None = None  # why the latest run failed
    stale: bool = False  # its data end earlier than they should by now
    last_week: Headline | None = None
    restatements: Sequence[Restatement] = ()  # since `last_week`
    restated_verdict: RestatedVerdict | None = None
    files: Sequence[str] = ()  # those in its folder, which the report links to
    hypothesis: str = ""
    tags: Sequence[str] = ()
    decision: Decision | None = None
