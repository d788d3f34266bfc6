"""The commands."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from nightlift.cli import options
from nightlift.cli.console import fail_on, progress, show
from nightlift.cli.options import AsJson, Config, Date, Debug, Experiments, Formats
from nightlift.cli.plan import plan
from nightlift.errors import RunError, UsageError

if TYPE_CHECKING:
    from nightlift.jobs.session import RunSummary

app = Typer(
    name="nightlift",
    help="Nightly Bayesian A/B test reports: which variant to ship, and what it is worth.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _conclude(outcome: "RunSummary") -> None:
    from nightlift.report.terminal import overview

    show(overview(outcome.briefings, outcome.presentation), "", f"Reports: {outcome.output}")
    fail_on(outcome.problems)


@app.command()
def demo(folder: Annotated[Path, Argument(metavar="[DIR]")] = Path("demo"), debug: Debug = False) -> None:
    """Build a synthetic shop and run the real pipeline on it."""
    from nightlift.demo.project import run_demo

    with progress() as advance:
        outcome = run_demo(folder, advance)
    _conclude(outcome)
    show(f"Open {outcome.output / 'index.html'}")


@app.command()
def init(folder: Annotated[Path, Argument(metavar="[DIR]")] = Path(), debug: Debug = False) -> None:
    """Write a commented nightlift.toml and example SQL."""
    from nightlift.jobs.init import write_starter

    show(*(f"Wrote {file}" for file in write_starter(folder)))
    show("Edit nightlift.toml, then try `nightlift validate` and `nightlift run`.")


@app.command()
def validate(config: Config = None, debug: Debug = False) -> None:
    """Try everything that a run needs, and write nothing.

    That is the config, connections, columns, templates, PDF libraries and SMTP login.
    """
    from nightlift.domain.text import one_line
    from nightlift.jobs.validate import validate

    project, problems = options.project(config), []
    print("ok      config")
    for name, problem in validate(project):
        print(f"{'FAILED' if problem else 'ok':8}{one_line(name)}")
        problems += [f"{name}: {problem}"] if problem else []
    fail_on(problems)


@app.command()
def run(
    day: Date = None,
    experiments: Experiments = None,
    formats: Formats = None,
    show_sql: Annotated[bool, Option("--show-sql", help="Print the queries and run nothing.")] = False,
    config: Config = None,
    debug: Debug = False,
) -> None:
    """The nightly job: extract, update, render."""
    from nightlift.jobs import nightly, task

    if show_sql:
        print("\n;\n\n".join(nightly.show_sql(options.project(config), day, experiments or ())) or "-- Nothing is due.")
        return
    try:
        with progress() as advance:
            outcome = task.run(config, date=day, experiments=experiments or (), formats=formats, progress=advance)
    except RunError as error:
        outcome = error.outcome
    _conclude(outcome)


@app.command()
def backfill(
    experiment: Annotated[str, Argument(metavar="ID")],
    start: Annotated[date | None, options.day("--start", "The first day to read again.")] = None,
    end: Annotated[date | None, options.day("--end", "The last day to read again.")] = None,
    day: Date = None,
    formats: Formats = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would change, and write nothing.")] = False,
    force: Annotated[bool, Option("--force", help="Replace stored days even if the source has lost them.")] = False,
    undo: Annotated[bool, Option("--undo", help="Put back what the last backfill replaced.")] = False,
    run_id: Annotated[
        int | None, Option("--run", metavar="N", min=1, help="With --undo, go back to before this run of `history`.")
    ] = None,
    config: Config = None,
    debug: Debug = False,
) -> None:
    """Read one experiment again, show what changed, and render it. Never mails."""
    from nightlift.cli.tables import backfill_view
    from nightlift.jobs import backfill as job
    from nightlift.jobs.task import announce_verdicts
    from nightlift.publish.folder import files_for

    if undo and any([start, end, day, force]):
        raise UsageError("--undo reads nothing, so it takes no --start, --end, --date or --force.")
    if run_id and not undo:
        raise UsageError("--run goes with --undo.")
    project, files = options.project(config), files_for(formats)
    if undo:
        done = job.undo(project, experiment, run_id, files, dry_run=dry_run)
    else:
        done = job.backfill(project, experiment, day, (start, end), files, dry_run=dry_run, force=force)
    show(*backfill_view(done, project))
    if done.summary:
        announce_verdicts(config, done.summary)
        fail_on(done.summary.problems)


@app.command()
def report(
    experiments: Experiments = None, formats: Formats = None, config: Config = None, debug: Debug = False
) -> None:
    """Render from the store alone."""
    from nightlift.jobs import nightly
    from nightlift.jobs.task import announce_verdicts
    from nightlift.publish.folder import files_for

    with progress() as advance:
        outcome = nightly.report(options.project(config), experiments or (), files_for(formats), advance)
    announce_verdicts(config, outcome)
    _conclude(outcome)


@app.command()
def email(
    day: Date = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Write .eml files to the mail archive instead.")] = False,
    resend: Annotated[bool, Option("--resend", help="Also send to those who have had this week's.")] = False,
    config: Config = None,
    debug: Debug = False,
) -> None:
    """Send the weekly report to whoever has not had it."""
    from nightlift.mail.weekly import send_weekly

    mailing = send_weekly(options.project(config), day, dry_run=dry_run, resend=resend)
    show(
        f"Week of {mailing.week}",
        *(f"Sent to {to}" for to in mailing.sent),
        *(f"Already sent to {to}" for to in mailing.already_sent),
        *(f"Wrote {file}" for file in mailing.files),
    )
    fail_on(mailing.problems)


@app.command()
def schedule(config: Config = None, debug: Debug = False) -> None:
    """Run the nightly and weekly jobs, on a host without cron."""
    from nightlift.scheduler import Scheduler
    from nightlift.settings.load import config_path

    Scheduler(config_path(config)).serve()


@app.command()
def status(as_json: AsJson = False, config: Config = None, debug: Debug = False) -> None:
    """For each experiment: days loaded, gaps, last run and verdict."""
    from pydantic_core import to_json

    from nightlift.jobs.status import statuses

    found = statuses(options.project(config))
    if as_json:
        print(to_json(found, indent=2).decode())
    else:
        from nightlift.cli.tables import status_lines

        print("\n".join(status_lines(found)))


@app.command()
def history(
    experiment: Annotated[str, Argument(metavar="ID")],
    as_json: AsJson = False,
    config: Config = None,
    debug: Debug = False,
) -> None:
    """What was published of one experiment on each night, and each restatement."""
    from pydantic_core import to_json

    from nightlift.cli.tables import history_document, history_lines
    from nightlift.jobs.status import history

    entries = history(options.project(config), experiment)
    if as_json:
        print(to_json([history_document(entry) for entry in entries], indent=2).decode())
    else:
        print("\n".join(history_lines(entries)))


app.command()(plan)


@app.command()
def analyze(
    file: Annotated[
        Path, Argument(metavar="FILE", help="CSV, Parquet or Excel, zipped or not: totals, days or units.")
    ],
    control: Annotated[str | None, Option(help="Needed unless a variant is called control.")] = None,
    split: Annotated[
        str | None, Option(metavar="a=50,b=50|observed", help="The planned split. Default: equal.")
    ] = None,
    column: Annotated[list[str] | None, Option(metavar="ROLE=NAME", help="Such as variant=bucket.")] = None,
    primary: Annotated[str | None, Option(metavar="revenue|conversion", help="What the verdict is on.")] = None,
    weekly_units: Annotated[float | None, Option(metavar="N", help="Traffic for the weekly amounts.")] = None,
    start: Annotated[date | None, options.day("--start", "The first day. Default: the table's.")] = None,
    end: Annotated[date | None, options.day("--end", "The planned last day. Default: day 28.")] = None,
    date_format: Annotated[str | None, Option(help="Such as %d/%m/%Y.")] = None,
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")] = None,
    encoding: Annotated[str | None, Option(help="Such as cp949.")] = None,
    sheet: Annotated[str | None, Option(help="Which sheet of a workbook.")] = None,
    experiment: Annotated[str | None, Option(metavar="ID", help="Which one, if the table has several.")] = None,
    segment: Annotated[list[str] | None, Option(metavar="COLUMN", help="Show lift by its levels.")] = None,
    cap: Annotated[str | None, Option(metavar="200|p99", help="Limit each unit's revenue.")] = None,
    covariate: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Known before exposure. It narrows the intervals.")
    ] = None,
    margin: Annotated[float | None, Option(metavar="0.02", help="Ship unless it is this much worse.")] = None,
    unit: Annotated[str | None, Option(metavar="user|visitor|session", help="What was randomised.")] = None,
    cumulative: Annotated[bool | None, Option(help="Whether the rows are running totals.")] = None,
    empty: Annotated[str | None, Option(metavar="zero", help="Read an empty count or amount as 0.")] = None,
    interval: Annotated[float, Option(help="The level of every interval.")] = 0.95,
    revenue_model: Annotated[str, Option(metavar="gamma|exponential")] = "gamma",
    currency: str = "USD",
    locale: str = "en",
    as_json: AsJson = False,
    output: Annotated[Path | None, Option(metavar="DIR", help="Write the report's files here.")] = None,
    debug: Debug = False,
) -> None:
    """One table, no project: the same statistics and the same report."""
    from nightlift.jobs.analyze import analyze

    spelling: dict[str, Any] = {"date_format": date_format, "decimal": decimal, "encoding": encoding, "sheet": sheet}
    analysis = analyze(
        file,
        control=control,
        split=split,
        columns=options.pairs("--column", column),
        primary=primary,
        weekly_units=weekly_units,
        start=start,
        end=end,
        experiment=experiment,
        segments=segment or (),
        cap=float(cap) if cap and cap.replace(".", "", 1).isdecimal() else cap,
        covariates=covariate or (),
        margin=margin,
        unit=unit,
        cumulative=cumulative,
        empty=empty,
        interval=interval,
        revenue_model=revenue_model,
        currency=currency,
        locale=locale,
        **spelling,
    )
    if as_json:
        print(analysis.to_json(), end="")
    else:
        from nightlift.report.terminal import result_view

        show(result_view(analysis.result, analysis.presentation))
    if output:
        analysis.save(output)
