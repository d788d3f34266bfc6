"""What `status`, `history` and `backfill` print: plain columns, which suit both a terminal and a log."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import TYPE_CHECKING

from nightlift.domain.calendar import spans
from nightlift.domain.report_input import judged_chance
from nightlift.domain.text import one_line

if TYPE_CHECKING:
    from nightlift.domain.report_input import Restatement
    from nightlift.jobs.backfill import Backfill
    from nightlift.jobs.status import ExperimentStatus
    from nightlift.settings.project import Presentation
    from nightlift.store.history import HistoryEntry, PublishedResult

_HISTORY_HEADINGS = (
    "Run",
    "Job",
    "At (UTC)",
    "Through",
    "Units",
    "Judged on",
    "Verdict",
    "Leader",
    "Chance",
    "Lift",
    "Weekly gain",
)
_CHANGE_HEADINGS = ("Changed day", "Variant", "Units", "Conversions", "Revenue")


def status_lines(statuses: "Sequence[ExperimentStatus]") -> Iterator[str]:
    rows = [("Experiment", "Days", "Through", "Gaps", "Last run (UTC)", "Verdict")]
    for status in statuses:
        rows.append(
            (
                status.experiment,
                str(status.days_loaded),
                str(status.through or "-"),
                _in_words(status.gaps) or "-",
                _last_run(status),
                (status.verdict or "-") + (" (finished)" if status.finished else ""),
            )
        )
    yield from _columns(rows)
    for status in statuses:
        yield from (one_line(f"{status.experiment}: {note}") for note in _notes(status))


def _last_run(status: "ExperimentStatus") -> str:
    if status.last_run is None:
        return "never"
    started = f"{status.last_run.started_at:%Y-%m-%d %H:%M}"
    if status.error:
        return f"{started} failed"
    return f"{started} unfinished" if status.last_run.failures is None else started


def _notes(status: "ExperimentStatus") -> Iterator[str]:
    if status.error:
        yield status.error
    if status.waiting_for:
        yield f"It waits for the source's rows of {_in_words(status.waiting_for)}."
    if status.backfill_would_change:
        yield "It finished before an edit or an upgrade. `nightlift backfill` would apply today's settings."


def history_document(entry: "HistoryEntry") -> dict[str, object]:
    return vars(entry) | {"restatements": [change._asdict() for change in entry.restatements]}


def history_lines(entries: "Sequence[HistoryEntry]") -> Iterator[str]:
    if not entries:
        yield "Nothing has been published yet."
        return
    rows: list[Sequence[str]] = [_HISTORY_HEADINGS]
    for entry in entries:
        figures = _figures(entry.result) if entry.result else ("-",) * 8
        rows.append((str(entry.run_id), entry.job, f"{entry.started_at:%Y-%m-%d %H:%M}", *figures))
    yield from _columns(rows)

    changes = [(str(entry.run_id), *_change(change)) for entry in entries for change in entry.restatements]
    if changes:
        yield ""
        yield from _columns([("Run", *_CHANGE_HEADINGS), *changes])
    for entry in entries:
        if entry.verdict_restated_from and entry.result:
            before, after = entry.verdict_restated_from, entry.result.status
            yield f"In run {entry.run_id}, a restatement changed the verdict from {before} to {after}."
    if undoable := [str(entry.run_id) for entry in entries if entry.can_be_undone]:
        yield f"Runs that `nightlift backfill --undo --run` can undo: {', '.join(undoable)}"


def _figures(result: "PublishedResult") -> tuple[str, ...]:
    return (
        str(result.through),
        f"{result.units:,}",
        result.primary_metric + (f", {100 * result.margin:.3g}% margin" if result.margin else ""),
        f"ship {result.chosen_variant}" if result.status == "ship" else result.status,
        result.leading_variant or "-",
        _chance(judged_chance(result, result.margin)),
        _number(result.lift, "+.1%"),
        _number(result.weekly_gain, "+,.0f"),
    )


def backfill_view(done: "Backfill", presentation: "Presentation") -> Iterator[str]:
    from nightlift.report.experiment.shown import ShownResult
    from nightlift.report.experiment.summary import summarise
    from nightlift.report.language.wording import wording_for

    if done.changes:
        yield from _columns([_CHANGE_HEADINGS, *map(_change, done.changes)])
    else:
        yield "No stored day was restated in units, conversions or revenue."
    if done.added:
        yield f"New days: {_in_words(spans(done.added))}"
    if done.kept:
        yield f"Kept, as the source has lost data (--force replaces them): {_in_words(spans(done.kept))}"
    for moment, result in (("Before", done.before), ("After", done.after)):
        headline = summarise(ShownResult(result, wording_for(presentation))).headline if result else ""
        yield f"{moment}: {result.verdict.status if result else 'no result'}. {headline}".strip()
    yield f"Reports: {done.summary.output}" if done.summary else "Dry run: nothing was written."


def _change(change: "Restatement") -> tuple[str, ...]:
    day, variant, units, conversions, revenue = change
    return str(day), variant, f"{units:+,}", f"{conversions:+,}", _number(revenue, "+,.2f")


def _chance(chance: float | None) -> str:
    """Rounding must not turn it into a certainty."""
    if chance is not None and not 0.001 <= chance <= 0.999:
        return ">99.9%" if chance > 0.5 else "<0.1%"
    return _number(chance, ".1%")


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _in_words(runs: Sequence[tuple[date, date]]) -> str:
    return ", ".join(str(first) if first == last else f"{first} to {last}" for first, last in runs)


def _columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield one_line("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
