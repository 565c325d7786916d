"""Turning a file's cells into the CDM's types. A cell that does not fit stops the load."""

from dataclasses import dataclass

import duckdb

from pasc_omop.database.cdm_fields import DUCKDB_TYPES, cdm_fields
from pasc_omop.database.loading.readers import Column, Part, reading
from pasc_omop.database.templates import DUCKDB
from pasc_omop.errors import InputError, did_you_mean

_NO_VALUE = "['', 'NA', 'N/A', 'NULL', 'NONE', 'NAN', 'NAT', '<NA>', '.']"
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", ":%H:%M:%S")
#: Spellings that can be read only one way, beside those that start with the year.
_PLAIN_DATES = ("%d.%m.%Y", "%d-%b-%Y", "%d%b%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
_MONTH_FIRST = ("%m/%d/%Y", "%m-%d-%Y")
_DAY_FIRST = ("%d/%m/%Y", "%d-%m-%Y")
_ADVICE = {
    "integer": "a whole number of 64 bits. Export it with every digit, not through a spreadsheet",
    "float": "a number. Write it with a decimal point and no unit or thousands separator",
    "date": "a date. Write it as 2021-12-31, or give its spelling, as in --date-format %m/%d/%y",
}
_SAFE_CASTS = {
    "integer": {"TINYINT", "SMALLINT", "INTEGER", "BIGINT"},
    "float": {"DOUBLE"},
    "date": {"DATE", "TIMESTAMP", "TIMESTAMP_NS"},
    "datetime": {"DATE", "TIMESTAMP", "TIMESTAMP_NS"},
}


@dataclass(frozen=True)
class _Conversion:
    #: NULL where the cell is empty or does not fit.
    value: str
    #: Where `value` is NULL, whether that is because the cell does not fit.
    filled: str = "FALSE"


def _convert(
    name: str, column: Column, kind: str, part: Part, dates: tuple[str, ...]
) -> _Conversion:
    raw = f"CAST({column.sql} AS VARCHAR)"
    text = f"TRIM({raw})"
    if kind == "text":
        # vocabulary_id and its like are keys; all other text is kept to the letter.
        return _Conversion(text if name.endswith("_id") else raw)
    target = DUCKDB_TYPES[kind]
    if column.duckdb_type in _SAFE_CASTS[kind]:
        return _Conversion(f"CAST({column.sql} AS {target})")
    if kind == "integer":
        # DuckDB's own cast would round 1.5 and accept a spreadsheet's 1.24047E+15. An id written
        # as 8507.0 has been a float, so is believed only up to 15 digits.
        number = f"TRY_CAST({raw} AS BIGINT)"
        decimals = r"|[+-]?\d+\.0+" if column.duckdb_type.startswith("DECIMAL") else ""
        whole = rf"REGEXP_FULL_MATCH({text}, '[+-]?\d+|[+-]?\d{{1,15}}\.0*{decimals}')"
        value = f"CASE WHEN CAST({number} AS VARCHAR) = {raw} OR {whole} THEN {number} END"
    elif kind == "float":
        digits = f"REPLACE({raw}, ',', '.')" if part.decimal_comma else raw
        value = f"NULLIF(TRY_CAST({digits} AS DOUBLE), 'NaN')"
    else:
        value = f"CAST({_timestamp(text, dates)} AS {target})"
    # DuckDB would make IN a join, and so test every cell rather than the few that did not convert.
    return _Conversion(value, f"NOT LIST_CONTAINS({_NO_VALUE}, UPPER({text}))")


def _timestamp(text: str, dates: tuple[str, ...]) -> str:
    def spelt(formats: tuple[str, ...]) -> str:
        timed = [day + time for day in formats for time in (_TIMES if "%M" not in day else [""])]
        # strptime takes a two-digit year for a year of the first century.
        parsed = f"TRY_STRPTIME({text}, [{', '.join(map(DUCKDB.literal, timed))}])"
        return f"CASE WHEN YEAR({parsed}) >= 1000 THEN {parsed} END"

    return f"""COALESCE(
        {spelt(dates) if dates else "NULL"},
        CASE
            WHEN REGEXP_MATCHES({text}, '^\\d{{4}}[-/]') THEN TRY_CAST({text} AS TIMESTAMP)
            WHEN REGEXP_FULL_MATCH({text}, '\\d{{8}}') THEN TRY_STRPTIME({text}, '%Y%m%d')
            ELSE {spelt(_PLAIN_DATES)}
        END)"""


def _conversions(table: str, part: Part, dates: tuple[str, ...]) -> dict[str, _Conversion]:
    fields = cdm_fields()[table]
    return {
        name: _convert(name, column, fields[name].kind if name in fields else "text", part, dates)
        for name, column in part.columns.items()
    }


def select(table: str, parts: list[Part], dates: tuple[str, ...]) -> str:
    """Return all parts' rows with every column of CDM 5.4, then any others that they have."""
    declared = ", ".join(
        f"CAST(NULL AS {DUCKDB_TYPES[field.kind]}) AS {DUCKDB.quote(name)}"
        for name, field in cdm_fields()[table].items()
        if field.in_5_4
    )
    selects = [f"SELECT {declared} WHERE FALSE"]
    for part in parts:
        if part.columns:
            columns = ", ".join(
                f"COALESCE({cell.value}, CASE WHEN {cell.filled} THEN ERROR('unfit') END) "
                f"AS {DUCKDB.quote(name)}"
                for name, cell in _conversions(table, part, dates).items()
            )
            selects.append(f"SELECT {columns} FROM {part.relation}")
    return _union(selects)


def _union(selects: list[str]) -> str:
    # Balanced, since DuckDB limits the depth of an expression and a table may have many parts.
    if len(selects) == 1:
        return selects[0]
    half = len(selects) // 2
    return f"({_union(selects[:half])}) UNION ALL BY NAME ({_union(selects[half:])})"


def extra_column_notes(table: str, parts: list[Part]) -> list[str]:
    fields = cdm_fields()[table]
    given = {name for part in parts for name in part.columns}
    return [
        f"{table}.{name} is not a CDM column. It was loaded as text, and no study reads it."
        f"{did_you_mean(name, fields.keys() - given)}"
        for name in sorted(given - fields.keys())
    ]


def diagnose(
    connection: duckdb.DuckDBPyConnection, tables: dict[str, list[Part]], given: tuple[str, ...]
) -> tuple[tuple[str, ...], list[str]]:
    """Return the date formats under which `tables` convert, or else what is wrong with them.

    Whether 01/02/2021 is in January is decided once for the whole export, by its other dates.
    """
    if not tables:
        return given, []
    faults = {
        dates: [
            fault
            for table, parts in tables.items()
            for part in parts
            for fault in _faults(connection, table, part, dates)
        ]
        for dates in ([given] if given else [_MONTH_FIRST, _DAY_FIRST])
    }
    if len(faults) > 1 and not any(faults.values()):
        return (), [
            f"Dates such as 01/02/2021 in {', '.join(tables)} could have the month or the day "
            "first. Give --date-format %m/%d/%Y or --date-format %d/%m/%Y."
        ]
    best = min(faults, key=lambda dates: len(faults[dates]))
    return best, faults[best]


def _faults(
    connection: duckdb.DuckDBPyConnection, table: str, part: Part, dates: tuple[str, ...]
) -> list[str]:
    cells = _conversions(table, part, dates)
    if not cells:
        return []
    firsts = ", ".join(
        f"MIN(STRUCT_PACK(number := pasc_row, cell := CAST({part.columns[name].sql} AS VARCHAR))) "
        f"FILTER ({cell.value} IS NULL AND {cell.filled})"
        for name, cell in cells.items()
    )
    numbered = f"SELECT ROW_NUMBER() OVER () AS pasc_row, * FROM {part.relation}"
    try:
        with reading(part.name):
            (found,) = connection.execute(f"SELECT {firsts} FROM ({numbered})").fetchall()
    except InputError as error:
        return [str(error)]
    return [
        f"{part.name}, data row {first['number']}: {name}, written as "
        f"{_shape(first['cell'])!r}, is not "
        f"{_ADVICE[cdm_fields()[table][name].kind.removesuffix('time')]}."
        for name, first in zip(cells, found, strict=True)
        if first
    ]


def _shape(cell: str) -> str:
    """Show how a cell is spelt, but not what it says: it may be an id or a birthday."""
    return "".join("9" if c.isdigit() else "x" if c.isalpha() else c for c in cell[:30])
