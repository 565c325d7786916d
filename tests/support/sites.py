"""A CDM installed on one engine, and ways to look at what a run left there."""

import secrets
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from pasc_omop import Settings
from pasc_omop.clinical.site import open_site
from tests.support.cdm import Cdm
from tests.support.postgres import Server, quote


@dataclass
class Installed:
    db: str
    schemas: dict
    server: Server | None = None

    def settings(self, **more):
        return Settings.parse({**self.schemas, **more})

    @property
    def options(self):
        named = {"db": self.db, **self.schemas}
        return [f"--{name.replace('_', '-')}={value}" for name, value in named.items()]

    def query(self, sql):
        """Run `sql` as the database's owner. {cdm}, {vocab} and {results} stand for the schemas."""
        given = {"cdm_schema": "main", "vocab_schema": "main", "results_schema": "results"}
        given |= self.schemas
        sql = sql.format(**{name.removesuffix("_schema"): quote(given[name]) for name in given})
        with self.server.owner() if self.server else duckdb.connect(self.db) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def result(self, table, columns="*"):
        return sorted(self.query(f"SELECT {columns} FROM {{results}}.pasc_{table}"))

    def result_tables(self):
        schema = self.schemas.get("results_schema", "results")
        listed = self.query("SELECT table_schema, table_name FROM information_schema.tables")
        return {table for found, table in listed if found == schema}

    @contextmanager
    def built(self, **settings):
        """Yield the site with its clinical work tables."""
        with open_site(self.db, self.settings(**settings)) as site:
            site.build()
            yield site


def install(source, folder, server=None, *, then=(), results=None):
    """Install a Cdm or a DuckDB file, after running the DuckDB statements in `then` on it."""
    tag = secrets.token_hex(4)
    path = Path(folder, f"cdm_{tag}.duckdb")
    if isinstance(source, Cdm):
        source.write(path)
    else:
        shutil.copy(source, path)
    if then:
        with duckdb.connect(path) as connection:
            for statement in then:
                connection.execute(statement)
    if not server:
        return Installed(str(path), {"results_schema": results} if results else {})
    names = f"cdm_{tag}", f"vocab_{tag}", results or f"results_{tag}"
    server.copy_from_duckdb(path, *names)
    keys = ("cdm_schema", "vocab_schema", "results_schema")
    return Installed(server.url(), dict(zip(keys, names, strict=True)), server)


def rows(frame, *columns):
    """Return a frame's rows as a sorted list of plain tuples."""
    return sorted(zip(*(frame[column].tolist() for column in columns), strict=True))
