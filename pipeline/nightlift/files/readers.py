"""Finds the table in a file or DataFrame. Cells stay as they were saved; `cells` gives them meaning."""

import csv
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from nightlift.errors import DataError
from nightlift.files.archives import ARCHIVE_ERRORS, ARCHIVES, unpack
from nightlift.files.delimited import delimited_grid
from nightlift.files.grid import Grid, Setting, to_array
from nightlift.settings.sources import Spelling

if TYPE_CHECKING:
    from pandas import DataFrame

_PARQUET = (".parquet", ".pq")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def frame_grid(frame: "DataFrame") -> Grid:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()  # as `groupby` leaves it
    return Grid(
        [str(name) for name in frame.columns],
        lambda positions: [to_array(frame.iloc[:, position]) for position in positions],
    )


def file_grid(
    path: Path, spelling: Spelling, known: Collection[str], setting: Setting, shifted: dict[int, str] | None = None
) -> Grid:
    """`known` holds the names that the header row is likely to have.

    A row with more cells than headings is an error, unless `shifted` is given to collect the problems of such rows.
    """
    try:
        suffix = path.suffix.lower()
        if suffix in _PARQUET:
            return _parquet_grid(path)
        suffix, data = unpack(path) if suffix in ARCHIVES else (suffix, path.read_bytes())
        if suffix in _PARQUET:
            return _parquet_grid(pa.BufferReader(data))
        if suffix in _SPREADSHEETS:
            from nightlift.files.spreadsheets import spreadsheet_grid

            return spreadsheet_grid(data, spelling.sheet, known, setting)
        return delimited_grid(data, spelling.encoding, known, setting, shifted)
    except (OSError, csv.Error, pa.ArrowException, *ARCHIVE_ERRORS) as error:
        raise DataError(f"the file cannot be read: {getattr(error, 'strerror', None) or error}") from None


def _parquet_grid(source: Any) -> Grid:
    from pyarrow import parquet

    names = parquet.read_schema(source).names

    def load(positions: Sequence[int]) -> Any:
        try:
            return parquet.ParquetFile(source).read([names[position] for position in positions]).columns
        except (OSError, pa.ArrowException) as error:
            raise DataError(f"the file cannot be read: {error}") from None

    return Grid(names, load)
