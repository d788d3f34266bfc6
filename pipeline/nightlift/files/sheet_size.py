"""Refuses a workbook that is too large, before it is read.

The reader allots memory to every cell up to the farthest, and aborts the whole process if there is too little. A sheet
may state its own extent, but that is often wrong, so its cells are looked at.
"""

import re
from collections.abc import Iterator, Mapping
from io import BytesIO
from string import ascii_uppercase
from zipfile import ZipFile

from nightlift.errors import DataError
from nightlift.files.archives import check_unpacked_size

MAX_CELLS = 25_000_000  # from A1 to a sheet's last row and column

# A sheet with no cell past column Z or row 99,999 is within the limit, and that is quicker to see than its extent.
_XLSX_FAR_CELL = re.compile(rb"""r=["'][A-Z](?:[A-Z]|\d{6})""")
_XLSX_FILLED_CELL = re.compile(rb"""[<:]c\s[^>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^>/]*>(?!</)""")
_ODS_SHEETS = "content.xml"
_ODS_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)([\s/][^>]*)?>")
_ODS_REPEATS = re.compile(rb"""-repeated=["'](\d{1,18})""")


def unpacked_sheets(workbook: bytes) -> dict[str, bytes]:
    """By their names in the archive."""
    with ZipFile(BytesIO(workbook)) as archive:
        check_unpacked_size(sum(member.file_size for member in archive.infolist()))
        return {name: archive.read(name) for name in archive.namelist() if "sheets/" in name or name == _ODS_SHEETS}


def check_size(sheets: Mapping[str, bytes]) -> None:
    extents: list[tuple[int, int]] = []
    for name, sheet in sheets.items():
        if name == _ODS_SHEETS:
            extents += _ods_extents(sheet)
        elif _XLSX_FAR_CELL.search(sheet):
            extents.append(_xlsx_extent(sheet))
    for rows, columns in extents:
        if rows * columns > MAX_CELLS:
            raise DataError(
                f"a sheet reaches to column {_letters(columns)} and row {rows}, past the limit of {MAX_CELLS:,} cells; "
                "delete any stray cells there, or save the table as CSV"
            )


def _xlsx_extent(sheet: bytes) -> tuple[int, int]:
    """The last row and column that hold anything."""
    cells = _XLSX_FILLED_CELL.findall(sheet)
    rows = max((int(row) for _, row in cells), default=0)
    return rows, max(map(_column_number, {letters for letters, _ in cells}), default=0)


def _ods_extents(content: bytes) -> Iterator[tuple[int, int]]:
    """Cells have no addresses here. Rows and cells follow one another, and each may stand for many."""
    row = column = last_row = last_column = 0
    for tag, attributes in _ODS_TAG.findall(content):
        repeats = int(found[1]) if (found := _ODS_REPEATS.search(attributes)) else 1
        if tag == b"table":
            yield last_row, last_column
            row = last_row = last_column = 0
        elif tag == b"table-row":
            row, column = row + repeats, 0
        else:
            column += repeats
            if b"value-type" in attributes:
                last_row, last_column = row, max(last_column, column)
    yield last_row, last_column


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.decode():
        number = number * 26 + ascii_uppercase.index(letter) + 1
    return number


def _letters(column: int) -> str:
    before, last = divmod(column - 1, 26)
    return (_letters(before) if before else "") + ascii_uppercase[last]
