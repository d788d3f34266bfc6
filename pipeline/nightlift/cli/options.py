"""Options that several commands share."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from nightlift.cli.console import start_logging

if TYPE_CHECKING:
    from nightlift.settings.project import Project


def _iso_date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise BadParameter(f"{text!r} is not a date; write it as 2026-03-28") from None


def day(flag: str, meaning: str) -> Any:
    return Option(flag, parser=_iso_date, metavar="DATE", help=meaning)


def project(config: Path | None) -> "Project":
    """The one that `--config` names, with the experiments of its registry."""
    from nightlift.registry import with_registry
    from nightlift.settings.secrets import open_project

    return with_registry(open_project(config))


def pairs(flag: str, given: list[str] | None) -> dict[str, str]:
    split = [pair.partition("=") for pair in given or ()]
    for key, _, value in split:
        if not (key and value):
            raise BadParameter(f"write it as NAME=VALUE, and not {key!r}", param_hint=flag)
    return {key.strip().lower(): value for key, _, value in split}


Config = Annotated[
    Path | None, Option("--config", help="The project's file. Default: $NIGHTLIFT_CONFIG, or ./nightlift.toml.")
]
Debug = Annotated[bool, Option("--debug", callback=start_logging, is_eager=True, help="Show tracebacks.")]
Date = Annotated[date | None, day("--date", "The last day of data to include. Default: yesterday.")]
Experiments = Annotated[list[str] | None, Option("--experiment", metavar="ID", help="Only this one. May be repeated.")]
Formats = Annotated[str | None, Option("--format", metavar="LIST", help="Some of html,pdf,json,csv. Default: all.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
