"""Which tables in a results schema are the product's own, and what users have built on them."""

from functools import cache

import pandas as pd

from pasc_omop.database.engines import in_memory
from pasc_omop.database.engines.spark import SparkBackend
from pasc_omop.database.migrate import migrate, require_known
from pasc_omop.database.settings import DatabaseSettings
from pasc_omop.database.workspace import Workspace


class ResultTables:
    """The results of one prefix, on an engine that keeps them as tables."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._schema = workspace, workspace.results_schema

    def revision(self) -> str | None:
        backend = self._workspace.backend
        table = f"{backend.settings.prefix}schema_version"
        if "version_num" not in self.columns().get(table, ()):
            return None
        name = backend.qualified(self._schema, table)
        (revision,) = backend.first_row(f"SELECT MAX(version_num) FROM {name}")
        return None if revision is None else str(revision)

    def own(self) -> list[str]:
        """Return the tables that the stored revision made, if they still have its columns."""
        if not (revision := self._known_revision()):
            return []
        made, present = _made_by(revision, self._workspace.backend.settings.prefix), self.columns()
        return sorted(name for name, columns in made.items() if columns <= present.get(name, set()))

    def under_any_prefix(self, table: str, columns: str) -> list[str]:
        """Return the full names of a result table that has `columns`, for each prefix in use."""
        wanted, present = set(columns.split(", ")), self.columns()
        return sorted(
            name
            for name, held in present.items()
            if name.endswith(table)
            and wanted <= held
            and f"{name.removesuffix(table)}schema_version" in present
        )

    def dependents(self, tables: list[str]) -> list[tuple[str, str]]:
        """Return each view of a user's that reads one of `tables`, with that table."""
        rows = self._catalogue("dependents").itertuples(index=False)
        return [(f"{schema}.{view}", table) for schema, view, table in rows if table in tables]

    def drop(self, tables: list[str]) -> None:
        backend = self._workspace.backend
        backend.execute(*(f"DROP TABLE {backend.qualified(self._schema, name)}" for name in tables))

    def columns(self) -> dict[str, set[str]]:
        by_table = self._catalogue("tables").groupby("table_name")["column_name"]
        return {str(table): set(names) for table, names in by_table}

    def _known_revision(self) -> str | None:
        if revision := self.revision():
            require_known(revision, self._schema)
        return revision

    def _catalogue(self, template: str) -> pd.DataFrame:
        dialect = self._workspace.backend.dialect.name
        return self._workspace.fetch(f"dialects/{dialect}/{template}", schema=self._schema)


class _OnSpark(ResultTables):
    def __init__(self, workspace: Workspace, backend: SparkBackend) -> None:
        super().__init__(workspace)
        self._views = backend.views(self._schema)

    def revision(self) -> str | None:
        return self._views.revision()

    def own(self) -> list[str]:
        return self._views.own() if self._known_revision() else []

    def under_any_prefix(self, table: str, columns: str) -> list[str]:
        return self._views.under_any_prefix(table)

    def dependents(self, tables: list[str]) -> list[tuple[str, str]]:
        found = self._views.readers(tables)
        return [(f"{self._schema}.{view}", table) for view, table in found if view not in tables]

    def drop(self, tables: list[str]) -> None:
        self._views.drop(tables)


def result_tables(workspace: Workspace) -> ResultTables:
    if isinstance(workspace.backend, SparkBackend):
        return _OnSpark(workspace, workspace.backend)
    return ResultTables(workspace)


@cache
def _made_by(revision: str, prefix: str) -> dict[str, set[str]]:
    """Return the tables that the migrations up to `revision` make, by running them in memory."""
    with in_memory(DatabaseSettings(prefix=prefix)) as backend:
        workspace = Workspace(backend)
        migrate(backend, workspace.results_schema, revision)
        return ResultTables(workspace).columns()
