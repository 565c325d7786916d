"""Brings the product's own tables up to date with Alembic. The CDM is never migrated."""

from functools import cache

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from alembic.util import CommandError

from pasc_omop.database.engines import in_memory
from pasc_omop.database.engines.base import Backend, TransactionalBackend, translated_errors
from pasc_omop.database.engines.spark import SparkBackend
from pasc_omop.database.engines.spark_views import Layout
from pasc_omop.database.resources import resource_folder
from pasc_omop.database.settings import DatabaseSettings
from pasc_omop.errors import InputError


def migrate(backend: Backend, schema: str, revision: str = "head") -> None:
    """Create the results schema if need be, and upgrade its tables all at once."""
    with translated_errors("Preparing the result tables (another --prefix may help)", InputError):
        try:
            if isinstance(backend, SparkBackend):
                _upgrade_views(backend, schema)
            elif isinstance(backend, TransactionalBackend):
                _upgrade_tables(backend, schema, revision)
        except CommandError as error:
            raise _newer(schema, error) from None


def require_known(revision: str, schema: str) -> None:
    """Refuse a stored revision that this release does not have."""
    try:
        ScriptDirectory.from_config(_config()).get_revision(revision)
    except CommandError as error:
        raise _newer(schema, error) from None


def _newer(schema: str, error: CommandError) -> InputError:
    return InputError(
        f"The result tables in {schema!r} come from a newer pasc-omop ({error}). "
        "Upgrade pasc-omop, or name another --results-schema or --prefix."
    )


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(resource_folder("migrations")).replace("%", "%%"))
    return config


def _upgrade_tables(backend: TransactionalBackend, schema: str, revision: str) -> None:
    config = _config()
    config.attributes.update(
        schema=backend.migration_schema(schema), prefix=backend.settings.prefix
    )
    if schema not in backend.schemas():
        backend.execute(f"CREATE SCHEMA {backend.schema_name(schema)}")
    with backend.transaction() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, revision)


def _upgrade_views(backend: SparkBackend, schema: str) -> None:
    views = backend.views(schema)
    if revision := views.revision():
        require_known(revision, schema)
    views.prepare(_newest_layout())


@cache
def _newest_layout() -> Layout:
    """Alembic cannot run on Spark, so see what the revisions make of an empty DuckDB."""
    settings = DatabaseSettings()
    with in_memory(settings) as empty:
        migrate(empty, "main")
        tables = {
            name.removeprefix(settings.prefix): empty.fetch(f"FROM {name}")
            for name in empty.fetch("SHOW TABLES")["name"].to_pylist()
        }
    revision = tables["schema_version"]["version_num"][0].as_py()
    return Layout(revision, {name: rows.schema for name, rows in tables.items()})
