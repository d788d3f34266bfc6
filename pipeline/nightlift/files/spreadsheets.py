"""Finds the table in an Excel or OpenDocument workbook."""

from collections.abc import Collection, Mapping
from io import BytesIO
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError

from nightlift.errors import DataError
from nightlift.files.grid import Grid, Setting, find_header, to_array, to_text_array
from nightlift.files.sheet_size import check_size, unpacked_sheets


def spreadsheet_grid(data: bytes, sheet: str | None, known: Collection[str], setting: Setting) -> Grid:
    sheets = _read_sheets(data, sheet)
    headers = {name: find_header(rows, known) for name, rows in sheets.items()}
    filled = [name for name, header in headers.items() if header.names]
    if not filled:
        raise DataError("the file is empty")
    most_known = max(header.known_names for header in headers.values())
    best, *rivals = (name for name in filled if headers[name].known_names == most_known)
    if rivals:
        raise DataError(f"the sheets {best!r} and {rivals[0]!r} both fit; choose with {setting('sheet', best)}")
    header = headers[best].position
    body = sheets[best][header + 1 :]

    def column(position: int) -> Any:
        cells = [row[position] for row in body]
        if "" in cells or CellError in map(type, cells):
            cells = list(map(_value, cells))
        types = set(map(type, cells)) - {type(None)}
        # Arrow would cut times off when dates come first.
        return to_array(cells) if len(types) < 2 else to_text_array(cells)

    return Grid(
        [str(name) for name in sheets[best][header]],
        lambda positions: [column(position) for position in positions],
        lambda row: f"row {header + row + 2}",
    )


def _value(cell: Any) -> Any:
    """A failed formula is its text, such as #DIV/0!. As an empty cell it could pass for no revenue."""
    if isinstance(cell, CellError):
        return cell.value
    return None if cell == "" else cell


def _read_sheets(data: bytes, sheet: str | None) -> dict[str, list[list[Any]]]:
    unpacked = unpacked_sheets(data) if data.startswith(b"PK") else {}
    check_size(unpacked)
    has_merged = _may_have_merged(unpacked)
    try:
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        if sheet is not None and sheet not in book.sheet_names:
            raise DataError(f"there is no sheet {sheet!r}; the sheets are: {', '.join(book.sheet_names)}")
        return {
            name: _rows(book.get_sheet_by_name(name, load_merged_cells=has_merged), has_merged)
            for name in ([sheet] if sheet else book.sheet_names)
        }
    except CalamineError as error:
        raise DataError(f"the file cannot be read as a spreadsheet: {error}") from None


def _may_have_merged(sheets: Mapping[str, bytes]) -> bool:
    """The reader parses a sheet a second time for its merged cells, and cannot tell those of OpenDocument."""
    return not sheets or any(b"mergeCell" in sheet for name, sheet in sheets.items() if "sheets/" in name)


def _rows(sheet: Any, has_merged: bool) -> list[list[Any]]:
    """A label merged down several rows belongs to each of them. A merged number does not."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if has_merged else ():
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row) and not isinstance(rows[top][column], int | float):
                row[column] = rows[top][column]
    return rows
