"""A result in a reader's terms: what its parts are called, and which of its figures may be shown."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

from nightlift.domain.report_input import judged_chance
from nightlift.domain.result import Estimate, Projection, Result, Status
from nightlift.domain.text import Text
from nightlift.report.experiment.metrics import ShownMetric
from nightlift.report.language.wording import Wording

STATUS_NAMES: dict[Status, Text] = {
    "ship": Text("Ship"),
    "keep_control": Text("Keep control"),
    "inconclusive": Text("Inconclusive"),
    "keep_running": Text("Keep running"),
    "not_enough_data": Text("Not enough data"),
    "do_not_trust": Text("Do not trust"),
}
# Under these a gain would come from broken data or from the prior, so none is shown anywhere.
WITHOUT_FIGURES: tuple[Status, ...] = ("do_not_trust", "not_enough_data")

_UNITS = {
    "unit": (Text("unit"), Text("units")),
    "session": (Text("session"), Text("sessions")),
    "user": (Text("user"), Text("users")),
    "visitor": (Text("visitor"), Text("visitors")),
}


@dataclass(frozen=True)
class ShownResult:
    result: Result
    words: Wording

    @property
    def status(self) -> Status:
        return self.result.verdict.status

    @property
    def status_name(self) -> str:
        return self.words.text(STATUS_NAMES[self.status])

    @property
    def trusted(self) -> bool:
        return self.status != "do_not_trust"

    @property
    def leader(self) -> str | None:
        """The treatment that the figures describe, if any may be shown."""
        return None if self.status in WITHOUT_FIGURES else self.result.verdict.leader

    @property
    def lead(self) -> Estimate:
        """The leader's estimate of the primary metric."""
        return Estimate() if self.leader is None else self.primary.estimates[self.leader]

    @property
    def projection(self) -> Projection | None:
        return None if self.status in WITHOUT_FIGURES else self.result.projection

    @cached_property
    def metrics(self) -> dict[str, ShownMetric]:
        return {
            key: ShownMetric(key, info, self.result.metrics.get(key, {}), self.unit, self.words)
            for key, info in self.result.metric_info.items()
        }

    @property
    def primary(self) -> ShownMetric:
        return self.metrics[self.result.primary]

    @property
    def margin(self) -> str:
        """Empty for a test that looks for a gain."""
        margin = self.result.method.margin
        return self.words.share(margin) if margin else ""

    def chance(self, estimate: Estimate) -> float | None:
        """The one that must clear the bar."""
        return judged_chance(estimate, self.result.method.margin)

    @cached_property
    def blocked(self) -> dict[str, list[ShownMetric]]:
        """The treatments that look good but cannot win, each with the guardrails that it harms."""
        blocked: dict[str, list[ShownMetric]] = {}
        for key, guardrail in self.result.guardrails.items() if self.leader is not None else ():
            for variant in guardrail.harmed:
                if (self.chance(self.primary.estimates[variant]) or 0) > 0.5:
                    blocked.setdefault(variant, []).append(self.metrics[key])
        return blocked

    def harms(self, variant: str) -> list[str]:
        """Such as "Support contacts (+63.9%)"."""
        return [f"{metric.name} ({metric.change(metric.estimates[variant])})" for metric in self.blocked[variant]]

    def blocked_mark(self, variant: str | None) -> str:
        """It stands wherever a blocked treatment's gain does, and is empty for any other."""
        if variant is None or variant not in self.blocked:
            return ""
        return self.words.say("Blocked: harms {guardrails}", guardrails=self.harms(variant))

    @property
    def is_held_back(self) -> bool:
        """The leader clears the bar, but perhaps only by making things happen sooner."""
        return self.result.timing is not None and self.leader in self.result.timing.held_back

    @property
    def is_fading(self) -> bool:
        return self.result.timing is not None and self.leader in self.result.timing.fading

    @property
    def data_through(self) -> date | None:
        """The last day with data, which is earlier than the day of the run if the source has stalled."""
        progress = self.result.progress
        return (progress and progress.last_data_day) or self.result.through

    @property
    def treatments(self) -> list[str]:
        return [variant for variant in self.result.totals if variant != self.result.control]

    @cached_property
    def series(self) -> dict[str, int]:
        """Each variant's place in the palette. Control is always first."""
        return {variant: place for place, variant in enumerate([self.result.control, *self.treatments])}

    @cached_property
    def unit(self) -> str:
        return self.words.text(_UNITS[self.result.unit][0])

    @cached_property
    def units(self) -> str:
        return self.words.text(_UNITS[self.result.unit][1])

    @property
    def level(self) -> str:
        return self.words.share(self.result.method.interval)

    def variant_label(self, variant: str) -> str:
        """Says which is the control, unless its name does."""
        is_unmarked = variant == self.result.control and "control" not in variant.lower()
        return self.words.say("{variant} (control)", variant=variant) if is_unmarked else variant
