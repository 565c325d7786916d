"""Publishing without transactions.

Rows are written to new tables, which are never changed. One view, `published`, is the union of
those that count, and each result is a view of its own part of that. So a single ALTER VIEW
publishes all of a run's results, and until then nobody sees any. (CREATE OR REPLACE VIEW would
not do: it drops the view, then makes it.)
"""

import json
import re
import secrets
from collections.abc import Container, Iterator, Sequence

import pyarrow as pa

from pasc_omop.database import migrate
from pasc_omop.database.engines.base import Backend, Change, EngineError, Results
from pasc_omop.database.engines.spark_lock import Lease
from pasc_omop.database.migrate import VERSION

_TYPES = {
    pa.bool_(): "boolean",
    pa.int32(): "int",
    pa.int64(): "bigint",
    pa.float64(): "double",
    pa.date32(): "date",
    pa.timestamp("us"): "timestamp",
    pa.string(): "string",
}

#: The table with each result, or each cohort of it: {"run": {"": name}, "cohort": {"1": name}}.
Stored = dict[str, dict[str, str]]


def _slot(column: pa.Field) -> str:
    """Return the column of `published` that holds this one. Results share those that are alike."""
    return f"{column.name}_{_TYPES[column.type]}"


class ResultViews(Results):
    def __init__(self, backend: Backend, schema: str, lease: Lease) -> None:
        super().__init__(backend, schema)
        self._lease, self._published = lease, self.full_name("published")
        # Alembic cannot run on Spark, so the views copy the tables that it makes elsewhere.
        self._layout = migrate.layout("head")

    def _upgrade(self, revision: str) -> None:
        """Make the views that are missing or out of date, and drop tables that no longer count."""
        self.revision()  # It refuses newer results.
        backend = self._backend
        self._layout = layout = migrate.layout(revision)
        present = {
            name.removeprefix(self._prefix) for name in backend.tables(self._schema, self._prefix)
        }
        found, stored = self._contents() if "published" in present else (None, {})
        for table in sorted(present & layout.tables.keys()):
            # A table that has no rows yet may be one that a user made before this release did.
            if table not in stored and not self._is_ours(table):
                raise EngineError(f"{self._prefix}{table} exists, and pasc-omop did not make it.")
        if found != layout.revision:
            verb = "ALTER" if found else "CREATE"
            backend.execute(f"{verb} VIEW {self._published} AS\n{self._union(stored)}")
        for table, wanted in sorted(layout.tables.items()):
            name = self.full_name(table)
            columns = ", ".join(f"{_slot(c)} AS {c.name}" for c in wanted)
            select = f"SELECT {columns} FROM {self._published} WHERE result = '{table}'"
            if table not in present:
                marked = "TBLPROPERTIES ('pasc_omop' = 'result')"
                backend.execute(f"CREATE VIEW {name} {marked} AS {select}")
            # On every run, since the one that upgraded `published` may have been killed here.
            elif backend.column_names(self._schema, self._prefix + table) != wanted.names:
                backend.execute(f"ALTER VIEW {name} AS {select}")
        # Only now, so that a query that began before the last run published could finish.
        in_use = {name for parts in stored.values() for name in parts.values()}
        self._drop_stored(but=in_use)

    def _drop_stored(self, but: Container[str] = ()) -> None:
        backend = self._backend
        for name in backend.tables(self._schema, f"{self._prefix}r[0-9a-f]{{12}}_"):
            if name not in but:
                backend.drop(backend.qualified(self._schema, name))

    def own(self) -> list[str]:
        names = self._backend.tables(self._schema, self._prefix)
        if not self.revision() or (published := f"{self._prefix}published") not in names:
            return []
        # By what they read, since another run's prefix may start with ours.
        readers = {view for view, _ in self._readers([published])}
        short = sorted(name.removeprefix(self._prefix) for name in readers.intersection(names))
        # The version goes late, so that a killed `clean` can be run again.
        short.sort(key=lambda name: name == VERSION)
        return [*(self._prefix + name for name in short if self._is_ours(name)), published]

    def dependents(self, names: list[str]) -> list[tuple[str, str]]:
        found = self._readers(names)
        return [(f"{self._schema}.{view}", table) for view, table in found if view not in names]

    def _readers(self, tables: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Yield each view in this schema whose text names one of `tables`, with that table."""
        backend = self._backend
        for _, view, temporary, *_ in backend.rows(
            f"SHOW VIEWS IN {backend.schema_name(self._schema)}"
        ):
            if not temporary:
                (text,) = backend.first_row(
                    f"SHOW CREATE TABLE {backend.qualified(self._schema, view)}"
                )
                for table in tables:
                    if table != view and re.search(rf"\b{table}\b", text, re.IGNORECASE):
                        yield view, table

    def drop(self, names: list[str]) -> None:
        """Drop these views, and then every table of stored rows."""
        views = (self._backend.qualified(self._schema, name) for name in names)
        self._backend.execute(*(f"DROP VIEW {view}" for view in views))
        self._drop_stored()

    def publish(self, changes: Sequence[Change]) -> None:
        """Write the changes, then show them all at once, unless the lock has been lost."""
        backend, (_, stored) = self._backend, self._contents()
        for change in changes:
            parts = stored.setdefault(change.table, {})
            part = "" if change.cohort_id is None else str(change.cohort_id)
            typed = ", ".join(
                f"CAST({column.name} AS {_TYPES[column.type]}) AS {column.name}"
                for column in self._layout.tables[change.table]
            )
            select = f"SELECT {typed} FROM ({change.rows}) AS given ({change.columns})"
            if change.adds and part in parts:
                values = ", ".join(self._stored_values(change.table, parts[part]).values())
                earlier = f"SELECT {values} FROM {backend.qualified(self._schema, parts[part])}"
                select = f"SELECT /*+ COALESCE(1) */ * FROM ({select} UNION ALL {earlier})"
            if not part:
                parts.clear()
            parts[part] = f"{self._prefix}r{secrets.token_hex(6)}_{change.table}"
            backend.create(backend.qualified(self._schema, parts[part]), select)
        self._lease.confirm()
        backend.execute(f"ALTER VIEW {self._published} AS\n{self._union(stored)}")

    def _is_ours(self, table: str) -> bool:
        properties = self._backend.rows(f"SHOW TBLPROPERTIES {self.full_name(table)}")
        return any(row[0] == "pasc_omop" for row in properties)

    def _contents(self) -> tuple[str, Stored]:
        revision, stored = self._backend.first_row(
            f"SELECT version_num_string, stored FROM {self._published} WHERE result = '{VERSION}'"
        )
        return revision, json.loads(stored)

    def _stored_values(self, table: str, name: str) -> dict[str, str]:
        """Return what a stored table gives for each slot: NULL for a column added since."""
        held = self._backend.column_names(self._schema, name)
        return {_slot(c): c.name if c.name in held else "NULL" for c in self._layout.tables[table]}

    def _union(self, stored: Stored) -> str:
        """Return the text of `published`. Its first row gives the types, and lists the tables."""
        literal, tables = self._backend.dialect.literal, self._layout.tables
        slots = {_slot(c): _TYPES[c.type] for columns in tables.values() for c in columns}
        own = {"version_num_string": literal(self._layout.revision)}
        typed = (
            f"CAST({own.get(slot, 'NULL')} AS {kind}) AS {slot}" for slot, kind in slots.items()
        )
        selects = [
            f"SELECT '{VERSION}' AS result, {literal(json.dumps(stored))} AS stored, "
            + ", ".join(typed)
        ]
        for table, parts in stored.items():
            for name in parts.values():
                filled = self._stored_values(table, name)
                values = ", ".join(filled.get(slot, "NULL") for slot in slots)
                source = self._backend.qualified(self._schema, name)
                selects.append(f"SELECT '{table}', NULL, {values} FROM {source}")
        return "\nUNION ALL\n".join(selects)
