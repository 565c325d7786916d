"""A CDM on each engine, as the command reaches it."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass

from tests.support import postgres, sites, spark


@dataclass(frozen=True)
class Database:
    options: list[str]
    #: The id of the server's first process.
    server: int | None = None


@contextmanager
def on_duckdb(cdm, folder):
    yield Database([f"--db={shutil.copy(cdm, folder)}"])


@contextmanager
def on_postgresql(cdm, folder):
    """A server with its stock settings, and tables without indexes."""
    with postgres.running_server(postgres.find_binaries(), durable=True) as server:
        first = int((server.folder / "data" / "postmaster.pid").read_text().split()[0])
        yield Database(sites.install(cdm, folder, server).options, first)


@contextmanager
def on_spark(cdm, folder):
    """A Spark Connect server that has started, with two cores and the CDM in Parquet."""
    from pyspark import SparkContext

    port = spark.free_port()
    options = spark.SMALL | spark.serving(port) | {"spark.driver.memory": "6g"}
    with spark.running_spark(folder, options) as session:
        schemas = spark.install(session, cdm, folder).options
        yield Database([f"--db=sc://127.0.0.1:{port}", *schemas], SparkContext._gateway.proc.pid)


ENGINES = {"duckdb": on_duckdb, "postgresql": on_postgresql, "spark": on_spark}
