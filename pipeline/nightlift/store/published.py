"""What was said on each night, and what is remembered so that it need not be worked out again."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, select

from nightlift.domain.report_input import Headline, JudgedOn, RestatedVerdict, Restatement, judged_chance
from nightlift.domain.result import Outlook, Result, Status
from nightlift.store import rows
from nightlift.store.deliveries import deliveries
from nightlift.store.schema import (
    cache,
    experiments,
    finals,
    metric_results,
    restated_verdicts,
    restatements,
    results,
    runs,
)

_NO_INTERVAL = (None, None)


class Cached(NamedTuple):
    """Safe to lose: it only saves work."""

    inputs: str = ""  # a digest of all that the result depends on
    summary: str = ""  # the result without its history, as JSON
    files: Mapping[str, str] = {}  # by name, a digest of what the file was made from and of its state on disk


class Final(NamedTuple):
    """A finished experiment, by metric: its log lifts with their errors, and the prior that its forecast keeps."""

    lifts: Mapping[str, Sequence[Sequence[float]]]
    priors: Mapping[str, Mapping[str, Any]]


class Published(NamedTuple):
    """What one job has to record of one experiment."""

    cached: Cached
    new_result: Result | None
    frozen_result: str | None  # as JSON, if this result is its last
    restated_verdict: RestatedVerdict | None


class PublishedVerdict(NamedTuple):
    run_id: int
    through: date
    status: Status
    variant: str | None
    judged_on: JudgedOn


def load_cache(connection: Connection) -> dict[str, Cached]:
    with connection.begin():
        return {name: Cached(*rest) for name, *rest in connection.execute(select(cache))}


def save_cached(connection: Connection, key: str, cached: Cached) -> None:
    with connection.begin():
        rows.replace(connection, cache, [(key, *cached)])


def load_finals(connection: Connection) -> dict[str, Final]:
    with connection.begin():
        return {name: Final(*rest) for name, *rest in connection.execute(select(finals))}


def save_finals(connection: Connection, changed: Mapping[str, Final | None]) -> None:
    """None forgets an experiment that runs again."""
    with connection.begin():
        rows.delete(connection, finals, ([name] for name in changed))
        rows.insert(connection, finals, ((name, *final) for name, final in changed.items() if final))


def load_frozen_results(connection: Connection, ids: Collection[str]) -> dict[str, str]:
    """As JSON."""
    row = experiments.c
    wanted = select(row.experiment, row.result).where(row.experiment.in_(ids), row.result.is_not(None))
    with connection.begin():
        return {found.experiment: found.result for found in connection.execute(wanted)}


def save_published(connection: Connection, published: Mapping[str, Published], run_id: int) -> None:
    each = published.items()
    new = [own.new_result for own in published.values() if own.new_result]
    frozen = [(name, own.frozen_result) for name, own in each if own.frozen_result]
    restated = [(name, run_id, *own.restated_verdict) for name, own in each if own.restated_verdict]
    with connection.begin():
        rows.insert(connection, results, (row for result in new for row in _result_rows(result, run_id)))
        rows.insert(connection, metric_results, (row for result in new for row in _metric_rows(result, run_id)))
        rows.insert(connection, restated_verdicts, restated)
        rows.update(connection, experiments, "result", frozen)
        rows.replace(connection, cache, [(name, *own.cached) for name, own in each])


def _result_rows(result: Result, run_id: int) -> Iterator[tuple[object, ...]]:
    verdict = result.verdict
    for variant, totals in result.totals.items():
        estimate = result.metrics[result.primary][variant]
        outlook = result.projection.variants[variant] if result.projection else Outlook()
        yield (
            *(result.experiment, run_id, variant, result.through),
            *(verdict.status, verdict.variant, verdict.leader, verdict.bar, result.primary),
            *(totals.units, totals.conversions, totals.revenue),
            *(estimate.prob_best, estimate.prob_beat_control, estimate.lift, *(estimate.lift_interval or _NO_INTERVAL)),
            *(outlook.gain_over_control, outlook.expected_loss),
            *(JudgedOn.of(result).margin, estimate.prob_within_margin),
        )


def _metric_rows(result: Result, run_id: int) -> Iterator[tuple[object, ...]]:
    projection = result.projection
    for metric, estimates in result.metrics.items():
        info = result.metric_info[metric]
        for variant, estimate in estimates.items():
            outlook = projection.variants[variant] if projection and projection.metric == metric else Outlook()
            yield (
                *(result.experiment, run_id, metric, variant, result.through, result.verdict.status),
                *(info.role, info.kind, info.better),
                *(estimate.mean, *(estimate.interval or _NO_INTERVAL)),
                *(estimate.prob_best, estimate.prob_beat_control),
                *(estimate.lift, *(estimate.lift_interval or _NO_INTERVAL)),
                *(estimate.difference, *(estimate.difference_interval or _NO_INTERVAL)),
                result.variance_reduction.get(metric, 0.0),
                *(outlook.gain_over_control, outlook.forecast_gain, *(outlook.forecast_interval or _NO_INTERVAL)),
            )


def load_last_verdicts(connection: Connection) -> dict[str, PublishedVerdict]:
    row = results.c
    latest = select(row.experiment, func.max(row.run_id).label("run_id")).group_by(row.experiment).subquery()
    is_latest = (row.experiment == latest.c.experiment) & (row.run_id == latest.c.run_id)
    with connection.begin():
        found = connection.execute(select(results).join(latest, is_latest)).all()
    return {
        said.experiment: PublishedVerdict(said.run_id, said.through, said.status, said.chosen_variant, _judged_on(said))
        for said in found
    }


def headline_in(row: Row[Any]) -> Headline:
    """From the leading variant's row of `results`."""
    chance = judged_chance(row, row.margin)
    figures = row.leading_variant, chance, row.lift, row.weekly_gain
    return Headline(row.through, row.status, *figures, _judged_on(row)).guarded()


def _judged_on(row: Row[Any]) -> JudgedOn:
    return JudgedOn(row.primary_metric, row.margin)


def load_headlines(connection: Connection, by: Mapping[str, date]) -> dict[str, Headline]:
    """For each experiment, the last thing said of its data through its date or earlier."""
    row = results.c
    latest = (
        select(results)
        .where(row.experiment == bindparam("experiment"), row.through <= bindparam("by"))
        .where(row.variant == func.coalesce(row.leading_variant, row.variant))
        .order_by(row.run_id.desc())
        .limit(1)
    )
    with connection.begin():
        found = {name: connection.execute(latest, {"experiment": name, "by": day}).first() for name, day in by.items()}
    return {name: headline_in(said) for name, said in found.items() if said}


def load_restatements(connection: Connection, after: Mapping[str, date]) -> defaultdict[str, list[Restatement]]:
    """For each experiment, the net change to each day and variant in runs for dates after its own."""
    row, earliest = restatements.c, min(after.values(), default=date.max)
    with connection.begin():
        found = connection.execute(select(restatements).where(row.through > earliest).order_by(row.run_id)).all()
    net: dict[tuple[str, date, str], Restatement] = {}
    for name, _, day, variant, through, units, conversions, revenue in found:
        if through > after.get(name, date.max):
            old = net.get((name, day, variant), Restatement(day, variant, 0, 0, None))
            net_revenue = revenue + (old.revenue or 0) if revenue else old.revenue
            net[name, day, variant] = Restatement(
                day, variant, old.units + units, old.conversions + conversions, net_revenue
            )
    changes = defaultdict(list)
    for (name, _, _), change in sorted(net.items()):
        if change.units or change.conversions or change.revenue:
            changes[name].append(change)
    return changes


def load_restated_verdicts(connection: Connection, after: date) -> dict[str, RestatedVerdict]:
    """Each experiment's latest, if it was in a run for a later date or no email has gone out since."""
    row = restated_verdicts.c
    is_unmailed = runs.c.started_at > select(func.max(deliveries.c.sent_at)).scalar_subquery()
    wanted = select(row.experiment, is_unmailed, row.through, row.status_before, row.status_after)
    with connection.begin():
        found = connection.execute(wanted.join(runs, runs.c.run_id == row.run_id).order_by(row.run_id)).all()
    return {
        name: RestatedVerdict(through, before, now)
        for name, unmailed, through, before, now in found
        if unmailed or through > after
    }
