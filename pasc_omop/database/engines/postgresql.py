"""PostgreSQL through psycopg. Work tables are unlogged, so that parallel workers can read them."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa

from pasc_omop.database.engines.base import BATCH_ROWS, BatchFunction
from pasc_omop.database.engines.transactional import TransactionalBackend
from pasc_omop.database.settings import DatabaseSettings
from pasc_omop.database.templates import POSTGRESQL
from pasc_omop.errors import InputError

_ARROW_TYPES = {
    "bool": pa.bool_(),
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float8": pa.float64(),
    "date": pa.date32(),
    "text": pa.string(),
    "varchar": pa.string(),
}
_SQL_TYPES = {arrow: name for name, arrow in _ARROW_TYPES.items()}


def _batches(cursor: Any, select: str) -> Iterator[pa.Table]:
    """Yield at least one batch, so that an empty result still has its columns."""
    cursor.execute(select)
    types = cursor.adapters.types
    schema = pa.schema(
        (column.name, _ARROW_TYPES[types[column.type_code].name]) for column in cursor.description
    )
    rows: list[Any] = cursor.fetchmany(BATCH_ROWS)
    while True:
        structs = pa.array(rows, type=pa.struct(schema))
        yield pa.Table.from_arrays(structs.flatten(), schema=schema)
        if not (rows := cursor.fetchmany(BATCH_ROWS)):
            return


class PostgresBackend(TransactionalBackend):
    dialect = POSTGRESQL
    preamble = (
        # With the stock 4 MB every grouping spills. Compiling, sorting for a join and fine
        # statistics do not pay on tables that are read once.
        # The last setting ends a killed run's statement, and so frees its lock; older servers
        # and Windows lack it.
        """
        SET LOCAL standard_conforming_strings = on;
        SET LOCAL jit = off;
        SET LOCAL default_statistics_target = 20;
        SET LOCAL enable_mergejoin = off;
        DO $$ BEGIN
            PERFORM SET_CONFIG('work_mem', '256MB', TRUE)
            WHERE PG_SIZE_BYTES(CURRENT_SETTING('work_mem')) < PG_SIZE_BYTES('256MB');
            BEGIN
                PERFORM SET_CONFIG('client_connection_check_interval', '1s', TRUE);
            EXCEPTION WHEN OTHERS THEN NULL;
            END;
        END $$
        """,
    )

    def __init__(self, connection: sa.Connection, settings: DatabaseSettings) -> None:
        if connection.engine.driver != "psycopg":
            raise InputError(
                f"This engine uses {connection.engine.driver}, and bulk transfer needs psycopg 3. "
                "Create it from a postgresql+psycopg:// URL."
            )
        super().__init__(connection, settings)

    @staticmethod
    def completed(url: sa.URL) -> sa.URL:
        query = {"connect_timeout": "20", **url.query}
        return url.set(drivername="postgresql+psycopg", query=query)

    def version(self) -> str:
        return f"PostgreSQL {self.first_row('SHOW server_version')[0].split()[0]}"

    def default_schema(self) -> str:
        return str(self.first_row("SELECT COALESCE(CURRENT_SCHEMA(), 'public')")[0])

    def schemas(self) -> list[str]:
        return [name for (name,) in self.rows("SELECT nspname FROM pg_namespace")]

    def write_problem(self, schema: str) -> str | None:
        read_only, may_create = self.first_row(
            "SELECT CURRENT_SETTING('transaction_read_only') = 'on', COALESCE("
            "(SELECT HAS_SCHEMA_PRIVILEGE(oid, 'CREATE') AND HAS_SCHEMA_PRIVILEGE(oid, 'USAGE') "
            f"FROM pg_namespace WHERE nspname = {self.dialect.literal(schema)}), "
            "HAS_DATABASE_PRIVILEGE(CURRENT_DATABASE(), 'CREATE'))"
        )
        if read_only:
            return "This connection is read-only. Connect to a server that takes writes."
        if not may_create:
            return (
                f"This account may not create tables in the schema {schema!r}. Ask for that "
                "schema with USAGE and CREATE on it, or name another with --results-schema."
            )
        return None

    def has_session_tables(self) -> bool:
        return bool(self.first_row("SELECT HAS_DATABASE_PRIVILEGE(CURRENT_DATABASE(), 'TEMP')")[0])

    def work_table(self, schema: str | None, name: str) -> str:
        return self.qualified(schema or "pg_temp", name)

    def leftovers(self, schema: str, pattern: str) -> list[str]:
        literal = self.dialect.literal
        found = self.rows(
            "SELECT relname FROM pg_class "
            "INNER JOIN pg_namespace ON relnamespace = pg_namespace.oid "
            f"WHERE nspname = {literal(schema)} AND relname ~ {literal(pattern)} "
            "AND relkind = 'r' AND relpersistence = 'u' AND PG_HAS_ROLE(relowner, 'USAGE')"
        )
        return [self.qualified(schema, name) for (name,) in found]

    @contextmanager
    def exclusive(self, schema: str, prefix: str) -> Iterator[bool]:
        digest = hashlib.sha256(f"pasc_omop {schema} {prefix}".encode()).digest()
        key = int.from_bytes(digest[:7])
        try:
            # Long enough for the server to notice that a killed run has gone.
            self.execute("SET LOCAL lock_timeout = '3s'", f"SELECT PG_ADVISORY_LOCK({key})")
        except sa.exc.DBAPIError as error:
            if not isinstance(error.orig, psycopg.errors.LockNotAvailable):
                raise
            yield False
            return
        try:
            yield True
        finally:
            with suppress(sa.exc.SQLAlchemyError):
                self.execute(f"SELECT PG_ADVISORY_UNLOCK({key})")

    def create(self, table: str, select: str) -> None:
        super().create(table, select)
        self.execute(f"ANALYZE {table}")

    def fetch(self, select: str) -> pa.Table:
        # Not a server's cursor, whose query would get no parallel workers.
        with self.transaction(), self._driver.cursor(binary=True) as cursor:
            return pa.concat_tables(_batches(cursor, select))

    def upload(self, table: str, rows: pa.Table) -> None:
        with self.transaction():
            self._copy(table, iter([rows]))

    def map_batches(self, source: str, function: BatchFunction, table: str) -> None:
        with self.transaction(), self._driver.cursor("pasc_omop_batches", binary=True) as cursor:
            self._copy(table, map(function, _batches(cursor, f"SELECT * FROM {source}")))

    def _copy(self, table: str, batches: Iterator[pa.Table]) -> None:
        with self._driver.cursor() as cursor:
            for number, rows in enumerate(batches):
                if number == 0:
                    columns = ", ".join(
                        f"{self.dialect.quote(column.name)} {_SQL_TYPES[column.type]}"
                        for column in rows.schema
                    )
                    cursor.execute(f"{self.dialect.macros['create_work_table'](table)} ({columns})")
                text = io.BytesIO()
                pyarrow.csv.write_csv(rows, text, pyarrow.csv.WriteOptions(include_header=False))
                with cursor.copy(f"COPY {table} FROM STDIN (FORMAT CSV, ENCODING 'UTF8')") as copy:
                    copy.write(text.getbuffer())
            cursor.execute(f"ANALYZE {table}")
