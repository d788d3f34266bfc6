"""The `plan` command."""

from collections.abc import Iterator
from math import isfinite
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from nightlift.cli import options
from nightlift.cli.options import AsJson, Config, Debug
from nightlift.domain.sums import MAX_VARIANTS
from nightlift.errors import UsageError

if TYPE_CHECKING:
    from nightlift.jobs.plan import Duration

_MOST_DAILY_UNITS = 10**10


def _fraction(text: str) -> float:
    """A bare 5 could be 5% or 500%, so it is refused."""
    number = text.strip().removesuffix("%")
    try:
        value = float(number)
    except ValueError:
        raise BadParameter(f"{text!r} is not a number; write it as 0.05 or 5%") from None
    is_percentage = number != text.strip()
    if not isfinite(value) or (abs(value) >= 1 and not is_percentage):
        raise BadParameter(f"write it as a fraction or with its sign, such as 0.05 or 5%, and not {text}")
    return value / 100 if is_percentage else value


def plan(
    like: Annotated[
        str | None, Option(metavar="ID", help="A stored experiment with the same traffic and primary metric.")
    ] = None,
    daily_units: Annotated[
        float | None, Option(metavar="N", max=_MOST_DAILY_UNITS, help="New units a day, in all variants together.")
    ] = None,
    rate: Annotated[
        float | None, Option(parser=_fraction, metavar="R", help="The share of them that convert, such as 0.05 or 5%.")
    ] = None,
    variants: Annotated[
        int | None, Option(metavar="N", min=2, max=MAX_VARIANTS, help="With --rate, control included. Default: 2.")
    ] = None,
    lift: Annotated[
        float | None, Option(parser=_fraction, metavar="L", help="The relative change to find, such as 0.05 or 5%.")
    ] = None,
    as_json: AsJson = False,
    config: Config = None,
    debug: Debug = False,
) -> None:
    """Say how many days it takes to find a lift four times in five."""
    from pydantic_core import to_json

    from nightlift.jobs.plan import design_like, plan_duration
    from nightlift.stats.planning import Design

    if like is not None and (daily_units, rate, variants) == (None, None, None):
        design = design_like(options.project(config), like)
    elif like is not None or daily_units is None or rate is None:
        raise UsageError("Give either --like ID, or both --daily-units and --rate.")
    elif not daily_units >= 1:
        raise UsageError("--daily-units: give 1 at least.")
    elif not 1e-9 <= rate < 1:
        raise UsageError("--rate: give a share above 0 and below 100%.")
    else:
        design = Design.of_rate(daily_units, rate, variants or 2)
    duration = plan_duration(design, lift)
    print(to_json(duration, indent=2).decode() if as_json else "\n".join(_lines(duration)))


def _lines(duration: "Duration") -> Iterator[str]:
    from nightlift.domain.text import one_line

    metric = one_line(duration.metric or "the rate")
    if duration.lift is not None and duration.power is not None:
        change = f"a change of {100 * duration.lift:+.3g}% in {metric}"
        if duration.days:
            yield f"Run it for {duration.days} days. That finds {change} {min(duration.power, 0.99):.0%} of the time."
        else:
            yield f"Even {duration.most_days} days would find {change} only {duration.power:.0%} of the time."
            yield "Try a bolder change, more traffic, or a metric that varies less."
        yield ""
    yield f"Weeks  Change in {metric} that is found four times in five"
    for length in duration.lifts:
        yield f"{length.weeks:5}  {'none' if length.lift is None else format(length.lift, '+.1%')}"
    if duration.margin:
        yield f"A change is found when a loss of {100 * duration.margin:.3g}%, the margin, is ruled out."
    if duration.window_days:
        yield f"The last verdict comes {duration.window_days} days after the last day, when its windows have closed."
    if duration.variance_reduction >= 0.005:
        yield f"This counts on history and covariates removing {duration.variance_reduction:.0%} of the variance again."
