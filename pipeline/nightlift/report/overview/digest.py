"""The weekly email's subject and body."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from nightlift.domain.report_input import ReportInput
from nightlift.report.language.wording import Wording
from nightlift.report.overview.attachment import Attachment
from nightlift.report.overview.entries import Entry, count_by_need, entries_of, grouped
from nightlift.report.pages import Pages

# Gmail clips a message at about 102 KB. This is both parts together, once base64 has made 78 bytes of every 57.
_BODY_BYTES = 98_000 * 57 // 78
_LEAST_CARDS, _LEAST_LINES = 8, 100
_MOST_UNPRINTED_NAMES = 10


class Digest(NamedTuple):
    """Send both parts as base64: quoted-printable triples the size of Korean."""

    subject: str
    html: str
    text: str


class _Layout(NamedTuple):
    """How many experiments, most urgent first, get at least a card, a line of figures, or their name."""

    cards: int
    lines: int
    names: int


def digest(
    pages: Pages,
    briefings: Sequence[ReportInput],
    week: date,
    attached: Attachment | None = None,
    *,
    is_first: bool = False,
    earlier: Sequence[ReportInput] = (),
) -> Digest:
    """`earlier` are the reader's finished experiments that an earlier email held.

    They are not listed again. Those that still need action are counted, so that the email and the index agree.
    """
    words = pages.words
    repeated = {briefing.experiment for briefing in earlier}
    everything = entries_of([*briefings, *earlier], words, with_changes=not is_first)
    entries = [entry for entry in everything if entry.briefing.experiment not in repeated]
    pending = [entry for entry in everything if entry.briefing.experiment in repeated and entry.needs_action]
    count = count_by_need([*entries, *pending], words)
    subject = words.say(
        "{tally} ({title}, week of {day})", tally=count, title=pages.theme.title, day=words.short_day(week)
    )
    links = {entry.briefing.experiment: url for entry in entries if (url := pages.report_url(entry.briefing))}

    def write(layout: _Layout) -> Digest:
        listed = entries[: layout.names]
        cards = {entry.briefing.experiment: _card_foot(entry, words) for entry in listed[: layout.cards]}
        lines = {entry.briefing.experiment: _short_row(entry) for entry in listed[layout.cards : layout.lines]}
        closing = [
            *_not_listed(words, len(entries) - len(listed), len(pending), attached),
            *_how_to_read(words, listed[: layout.cards], has_lines=bool(lines)),
            *_about_attachment(words, entries, attached),
        ]
        context = {
            "groups": grouped(listed, words),
            "cards": cards,
            "lines": lines,
            "links": links,
            "closing": " ".join(closing),
        }
        html, text = (pages.render(name, tally=count, week=week, **context) for name in ("email.html", "email.txt"))
        return Digest(subject, html, text)

    def fits(layout: _Layout) -> bool:
        message = write(layout)
        # A line break is sent as two bytes.
        return sum(len(part.encode()) + part.count("\n") for part in (message.html, message.text)) <= _BODY_BYTES

    layouts = _shrinking_layouts(len(entries))
    return write(layouts[bisect_left(layouts, True, hi=len(layouts) - 1, key=fits)])


def _shrinking_layouts(count: int) -> list[_Layout]:
    """The least urgent experiments give up their card first, then their figures, and only then their place."""
    return [
        *(_Layout(cards, count, count) for cards in range(count, _LEAST_CARDS, -1)),
        *(_Layout(_LEAST_CARDS, lines, count) for lines in range(count, _LEAST_LINES, -1)),
        *(_Layout(_LEAST_CARDS, _LEAST_LINES, names) for names in range(count, -1, -1)),
    ]


def _chance(entry: Entry) -> str:
    return f"{entry.chance} {entry.chance_note}".strip()


def _card_foot(entry: Entry, words: Wording) -> str:
    parts = []
    if entry.chance:
        chance = words.say("Chance to win {chance}", chance=_chance(entry))
        hurdle = words.say("blocked") if entry.blocked else entry.bar and words.say("bar {bar}", bar=entry.bar)
        parts.append(f"{chance} ({hurdle})" if hurdle else chance)
    parts.append(entry.day)
    if entry.through:
        parts.append(words.say("Data through {day}", day=entry.through))
    parts += [entry.change, entry.warnings]
    return " · ".join(filter(None, parts))


def _short_row(entry: Entry) -> str:
    parts = []
    if entry.gain:
        parts.append(" ".join(filter(None, [entry.variant, entry.gain, entry.gain_unit, f"({entry.gain_range})"])))
    parts += [entry.gain_note, entry.blocked, _chance(entry), entry.change]
    if entry.trouble:
        parts.append(entry.through)
    figures = ", ".join(filter(None, parts))
    return " ".join(filter(None, [entry.restated_verdict, entry.decision, figures]))


def _not_listed(words: Wording, unlisted: int, pending: int, attached: Attachment | None) -> Iterator[str]:
    if unlisted and attached:
        yield words.say_count(
            "{count} more experiment is listed in the attached PDF.",
            "{count} more experiments are listed in the attached PDF.",
            unlisted,
        )
    elif unlisted:
        yield words.say_count(
            "{count} more experiment is listed in the index of reports.",
            "{count} more experiments are listed in the index of reports.",
            unlisted,
        )
    if pending:
        yield words.say_count(
            "The count at the top includes {count} finished experiment from an earlier email.",
            "The count at the top includes {count} finished experiments from earlier emails.",
            pending,
        )


def _how_to_read(words: Wording, cards: Sequence[Entry], *, has_lines: bool) -> Iterator[str]:
    if any(entry.bar for entry in cards):
        yield words.say("The bar is the chance that a winner needs. It starts high, and falls as a test goes on.")
    if has_lines:
        yield words.say(
            "Short rows give the leading treatment, its gain with the likely range, its chance to win and any change."
        )


def _about_attachment(words: Wording, entries: Sequence[Entry], attached: Attachment | None) -> Iterator[str]:
    if attached is None:
        yield words.say("No PDF is attached. The full reports are in the reports folder.")
        return
    if attached.left_out:
        yield words.say("The attached PDF has the most urgent reports, and the reports folder has them all.")
    else:
        yield words.say("The attached PDF has the full reports.")
    names = [entry.name for entry in entries if entry.briefing.experiment in attached.failed]
    if len(names) > _MOST_UNPRINTED_NAMES:
        names[_MOST_UNPRINTED_NAMES:] = [words.say("{count} more", count=len(names) - _MOST_UNPRINTED_NAMES)]
    if names:
        yield words.say("Left out, since the PDF could not be made: {names}.", names=names)
