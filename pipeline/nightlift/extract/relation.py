"""A table that SQL can read, under the alias `t`, and its columns as text, numbers and times."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from nightlift.domain.spelling import NO, YES
from nightlift.errors import DataError
from nightlift.warehouse.connection import Warehouse
from nightlift.warehouse.dialects import NUMBERS, ColumnType, Dialect

if TYPE_CHECKING:
    from nightlift.files.columns import FileTable

ROW_NUMBER = "nl_row"  # the column of a file that holds each row's position
TIMES = (ColumnType.DATE, ColumnType.NAIVE, ColumnType.INSTANT)


@dataclass(frozen=True)
class Relation:
    warehouse: Warehouse
    sql: str
    kinds: Mapping[str, ColumnType]
    file: "FileTable | None" = None
    problems: Mapping[str, str] = field(default_factory=dict)  # a file's unreadable cells, by experiment

    @property
    def dialect(self) -> Dialect:
        return self.warehouse.dialect

    def column(self, name: str) -> str:
        return f"t.{self.dialect.quote(name)}"

    def label(self, name: str) -> str:
        """As exact text: 1.0 is "1", and an empty string is missing."""
        dialect, column, kind = self.dialect, self.column(name), self.kinds[name]
        if kind is ColumnType.BOOLEAN:
            return f"CASE WHEN {column} THEN 'true' WHEN NOT {column} THEN 'false' END"
        text = dialect.cast(column, "text")
        if kind in (ColumnType.FLOAT, ColumnType.DECIMAL) or dialect.untyped:
            whole = dialect.cast(column, "decimal(38, 0)" if kind is ColumnType.DECIMAL else "bigint")
            is_whole = (
                f"TYPEOF({column}) = 'real' AND {column} = {whole}"
                if dialect.untyped
                else f"{column} = FLOOR({column})"
            )
            text = dialect.fraction.format(column) if dialect.fraction else text
            text = f"CASE WHEN {is_whole} THEN {dialect.cast(whole, 'text')} ELSE {text} END"
        exact = dialect.exact.format(text)
        return exact if kind in NUMBERS else f"NULLIF({exact}, '')"

    def key(self, name: str) -> str:
        """An id to compare with others of the same type. Integers are quicker as they are."""
        return self.column(name) if self.kinds[name] is ColumnType.INTEGER else self.label(name)

    def number(self, name: str, is_count: bool = False) -> str:
        """As a double, whose square cannot overflow. A count may be written as yes or no."""
        dialect, column, kind = self.dialect, self.column(name), self.kinds[name]
        if kind in TIMES:
            raise DataError(f"the column {name!r} holds times, where numbers are needed")
        if kind is ColumnType.BOOLEAN:
            return dialect.cast(f"CASE WHEN {column} THEN 1 WHEN NOT {column} THEN 0 END", "double")
        if kind is not ColumnType.TEXT:
            return dialect.cast(column, "double")
        parsed = (dialect.parse_number or dialect.cast("NULLIF({0}, '')", "double")).format(column)
        if not is_count:
            return f"({parsed})"
        yes, no = (", ".join(f"'{word}'" for word in words[:4]) for words in (YES, NO))
        cases = [f"WHEN LOWER({column}) IN ({yes}) THEN 1", f"WHEN LOWER({column}) IN ({no}) THEN 0"]
        if dialect.untyped:
            # Most counts are stored as numbers, and turning each into text is slow.
            cases.insert(0, f"WHEN TYPEOF({column}) = 'integer' THEN {dialect.cast(column, 'double')}")
        return f"(CASE {' '.join(cases)} ELSE {parsed} END)"
