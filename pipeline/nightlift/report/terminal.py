"""Results for a terminal. Every string goes in as `Text`, so that Rich reads no markup in users' names."""

from collections.abc import Sequence
from textwrap import fill

from rich import box
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from nightlift.domain.report_input import ReportInput
from nightlift.domain.result import Result
from nightlift.domain.text import one_line
from nightlift.report.experiment import notes, tables
from nightlift.report.experiment.checks import check_line
from nightlift.report.experiment.facts import facts
from nightlift.report.experiment.shown import ShownResult
from nightlift.report.experiment.summary import summarise
from nightlift.report.language.wording import wording_for
from nightlift.report.overview.entries import count_by_need, entries_of
from nightlift.settings.project import Presentation

_HEADING_WIDTH = 11  # wider headings would take the room that ranges need
_COLOURS = {
    "ship": "green",
    "keep_control": "magenta",
    "inconclusive": "yellow",
    "keep_running": "blue",
    "do_not_trust": "red",
    "fail": "red",
    "warn": "yellow",
}


def result_view(result: Result, presentation: Presentation) -> RenderableType:
    shown = ShownResult(result, wording_for(presentation))
    summary = summarise(shown)
    verdict = [_text(summary.headline, "bold")]
    if summary.details and shown.trusted:  # otherwise they repeat the failed checks below
        verdict.append(_text(summary.details))
    verdict += [_text(f"{fact.label}: {fact.value}. {fact.note}.", "dim") for fact in facts(shown)]
    colour = _COLOURS.get(shown.status, "none")
    parts: list[RenderableType] = [
        Panel(Group(*verdict), title=_text(result.name), title_align="left", border_style=colour)
    ]
    for line in (check_line(check, shown.words) for check in result.checks if check.status != "pass"):
        label = _text(f"{line.outcome}: {line.title}. ", _COLOURS[line.status])
        parts.append(Text.assemble(label, _text(f"{line.message} {line.advice}".strip())))
    figure_tables = [tables.money_table(shown), *tables.metric_tables(shown).values(), tables.totals_table(shown)]
    for table in filter(None, figure_tables):
        parts += [Text(), _figures(table)]
    if scope := " ".join([*notes.scope(shown), notes.adjustment(shown)]).strip():
        parts += [Text(), _text(scope, "dim")]
    return Group(*parts)


def overview(briefings: Sequence[ReportInput], presentation: Presentation) -> RenderableType:
    words = wording_for(presentation)
    entries = entries_of(briefings, words)
    names = [words.say("Experiment"), words.say("Verdict"), words.say("Variant")]
    figures = [words.say("Gain over control"), words.say("Chance to win"), words.say("Data through")]
    grid = _grid(count_by_need(entries, words), names, figures)
    for entry in entries:
        verdict = _text(entry.verdict, _COLOURS.get(entry.status, ""))
        name = Text.assemble(_text(entry.name), " !" if entry.alert else "")
        gain = _ranged(f"{entry.gain} {entry.gain_unit}".strip(), entry.gain_range, entry.gain_note)
        if entry.blocked:
            gain = Text.assemble(_text(entry.blocked, "red"), "\n", gain)
        chance = _ranged(entry.chance, entry.chance_note)
        grid.add_row(name, verdict, _text(entry.variant), gain, chance, _text(entry.through))
    remarks = [
        _text(f"{entry.name}: {remark}", "dim")
        for entry in entries
        for remark in (entry.remark, entry.restated_verdict, entry.decision)
        if remark
    ]
    alerts = [_text(f"! {entry.name}: {entry.alert}", "red") for entry in entries if entry.alert]
    return Group(grid, *remarks, *alerts)


def _text(text: str, style: str = "") -> Text:
    return Text(one_line(text), style)


def _ranged(figure: str, *below: str) -> Text:
    return Text.assemble(figure, *((f"\n{line}", "dim") for line in below if line))


def _grid(title: str, names: Sequence[str], figures: Sequence[str]) -> Table:
    grid = Table(title=_text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    grid.collapse_padding = True
    for column in [*names, *figures]:  # folded, since a figure cut short would be a wrong one
        heading = Text(fill(column, _HEADING_WIDTH))
        grid.add_column(heading, justify="left" if column in names else "right", overflow="fold")
    return grid


def _figures(table: tables.FigureTable) -> RenderableType:
    grid = _grid(table.title, table.columns[:1], table.columns[1:])
    for row in table.rows:
        name = _text(row.name, "bold" if row.chosen else "")
        if row.blocked:
            name = Text.assemble(name, "\n", _text(row.blocked, "red"))
        grid.add_row(name, *(_ranged(*cell) for cell in row.cells))
    return Group(grid, _text(table.note, "dim")) if table.note else grid
