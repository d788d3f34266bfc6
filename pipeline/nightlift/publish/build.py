"""One experiment from its sums to its result. It touches neither store nor disk, so it can run in any process."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from nightlift.domain.report_input import JudgedOn, ReportInput, RestatedVerdict
from nightlift.domain.result import Check, LiftPrior, Result, Status
from nightlift.domain.sums import Observations
from nightlift.publish.folder import PAGES
from nightlift.publish.released import released_result
from nightlift.settings.experiment import Experiment
from nightlift.store.documents import result_from_json
from nightlift.store.published import PublishedVerdict


class Task(NamedTuple):
    plan: Experiment
    observations: Observations
    through: date
    priors: Mapping[str, LiftPrior]
    findings: Sequence[Check]
    context: ReportInput  # still without its result
    files: Sequence[str] = ()
    is_final: bool = False
    frozen_result: str | None = None  # as JSON
    released_summary: str | None = None  # of an experiment that finished in format 0001, as JSON
    before_restating: PublishedVerdict | None = None  # the last that was published, if stored days have changed since


def build_result(task: Task) -> Result:
    if task.frozen_result:
        return replace(result_from_json(task.frozen_result), name=task.plan.name)
    if task.released_summary is not None:
        result = released_result(task.plan, task.observations, task.through, task.priors, task.released_summary)
    else:
        result = _analysed(task, task.through)
    # Its dates may have passed while it still waits for data.
    return replace(result, progress=result.progress and replace(result.progress, finished=task.is_final))


def restated_verdict(task: Task, result: Result) -> RestatedVerdict | None:
    """A verdict also changes as days are added. It is restated if the night that was published would now differ."""
    before = task.before_restating
    if before is None or before.judged_on != JudgedOn.of(result) or _is_same_verdict(before, result):
        return None
    is_comparable = not task.frozen_result and task.plan.start <= before.through < (result.through or date.min)
    if is_comparable and _is_same_verdict(before, _analysed(task._replace(findings=()), before.through)):
        return None
    return RestatedVerdict(task.through, before.status, result.verdict.status)


def verdict_key(status: Status, variant: str | None) -> tuple[Status, str | None]:
    """Only a winner's name is part of a verdict."""
    return status, variant if status == "ship" else None


def with_result(context: ReportInput, result: Result) -> ReportInput:
    is_finished = result.progress is not None and result.progress.finished
    lacks_newest_day = any(check.name == "freshness" and check.status != "pass" for check in result.checks)
    is_stale = context.stale or (lacks_newest_day and not is_finished)
    return replace(context, result=replace(result, name=context.name), stale=is_stale)


def _is_same_verdict(published: PublishedVerdict, result: Result) -> bool:
    return verdict_key(published.status, published.variant) == verdict_key(
        result.verdict.status, result.verdict.variant
    )


def _analysed(task: Task, through: date) -> Result:
    from nightlift.stats.analysis import analyze_experiment

    # Only pages draw curves, and a frozen result must serve any page to come.
    is_drawn = task.is_final or any(file in PAGES for file in task.files)
    return analyze_experiment(task.plan, task.observations, through, task.priors, task.findings, with_curves=is_drawn)
