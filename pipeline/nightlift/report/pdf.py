"""HTML to PDF through WeasyPrint, which is imported only when a printer is made."""

import gc
import logging
import sys
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from typing import TypeVar

from nightlift.errors import ReportError

Function = TypeVar("Function", bound=Callable[..., object])

_LARGE_FRAME = 2**15  # slots; CPython rounds its piece of stack up to twice this
_INSTALL_PANGO = {
    "darwin": "brew install pango",
    "win32": "pacman -S mingw-w64-ucrt-x86_64-pango (in MSYS2)",
}.get(sys.platform, "sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-inter")
# Debian's and Ubuntu's packages, by the first word of a character's Unicode name.
_FONT_PACKAGES = {
    "HANGUL": "fonts-nanum",
    "CJK": "fonts-noto-cjk",
    "HIRAGANA": "fonts-noto-cjk",
    "KATAKANA": "fonts-noto-cjk",
    "LATIN": "fonts-inter",
    "DIGIT": "fonts-inter",
}


def _not_about_glyphs(record: logging.LogRecord) -> bool:
    """WeasyPrint logs a line for each box that it draws. One error says it better."""
    return not str(record.msg).startswith(".notdef")


@contextmanager
def _collecting_afterwards() -> Iterator[None]:
    """Layout makes many objects that all live until it ends, so searching them for garbage meanwhile is wasted."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
            gc.collect(0)  # the boxes refer to each other, so nothing else frees them


def _with_room_for_calls(function: Function) -> Function:
    """A large frame makes CPython take one large piece of stack, which the calls below it then share.

    Otherwise deep recursion, such as layout, maps and frees a small piece thousands of times (CPython's issue 142183).
    """
    function.__code__ = function.__code__.replace(co_stacksize=_LARGE_FRAME)
    return function


class Printer:
    """Holds the parsed stylesheet, the fonts and the logo, which cost more than a page does."""

    def __init__(self, stylesheet: str) -> None:
        try:
            with redirect_stdout(StringIO()):  # without Pango it prints advice where results belong
                import weasyprint
                from weasyprint.text.fonts import FontConfiguration
        except OSError:
            raise ReportError(f"PDFs need the Pango library. Install it with: {_INSTALL_PANGO}") from None
        logging.getLogger("weasyprint").addFilter(_not_about_glyphs)
        self._html = weasyprint.HTML
        self._fetcher = weasyprint.URLFetcher(allowed_protocols={"data"})  # neither the network nor local files
        self._fonts = FontConfiguration()
        self._stylesheet = weasyprint.CSS(string=stylesheet, font_config=self._fonts, url_fetcher=self._fetcher)
        self._images: dict[str, object] = {}

    def print(self, html: str, *, allow_boxes: bool = False) -> bytes:
        """A character that no font has is an error, or with `allow_boxes` is drawn as a box."""
        with _collecting_afterwards():
            pdf, missing = self._lay_out(html)
        if missing and not allow_boxes:
            raise ReportError(
                f"No installed font has {' '.join(missing[:5])} (U+{ord(missing[0]):04X}), so the PDF shows boxes. "
                f"Install one, such as with: sudo apt-get install {' '.join(sorted(set(map(_font_package, missing))))}"
            )
        return pdf

    @_with_room_for_calls
    def _lay_out(self, html: str) -> tuple[bytes, list[str]]:
        """The PDF, and the characters that no font has."""
        parsed = self._html(string=html, url_fetcher=self._fetcher)
        document = parsed.render(self._fonts, stylesheets=[self._stylesheet], cache=self._images)
        pdf = document.write_pdf()
        return pdf, sorted({chr(code) for font in document.fonts.values() for code in font.missing})


def _font_package(character: str) -> str:
    if unicodedata.category(character) == "So":
        return "fonts-noto-color-emoji"
    return _FONT_PACKAGES.get(unicodedata.name(character, "").partition(" ")[0], "fonts-noto-core")
