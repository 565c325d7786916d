"""`load`: a CDM export into a DuckDB file."""

from pathlib import Path

from pasc_omop.database.engines import looks_like_a_url
from pasc_omop.database.loading import Loaded, load_export
from pasc_omop.database.settings import DatabaseSettings
from pasc_omop.errors import InputError
from pasc_omop.files import PathLike


def load(
    source: PathLike,
    db: PathLike,
    *,
    date_format: str | None = None,
    settings: DatabaseSettings | None = None,
) -> Loaded:
    """Load a folder or zip of CSV, Parquet or Athena files into the DuckDB file `db`.

    Tables in `source` replace those in `db`, all at once; other tables and results are kept.
    `date_format`, such as "%m/%d/%Y", is needed only where the dates could be read two ways.
    """
    if isinstance(db, str) and looks_like_a_url(db) and not db.endswith((".duckdb", ".db")):
        raise InputError("`load` writes DuckDB files only. Give --db the path of one, not a URL.")
    return load_export(Path(source), Path(db), settings or DatabaseSettings(), date_format)
