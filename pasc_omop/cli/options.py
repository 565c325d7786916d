"""The options that commands share, and their merging with a settings file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Context, Option

from pasc_omop.errors import InputError

if TYPE_CHECKING:
    from pasc_omop.jobs.settings import CommandSettings

# Every default is None, so that a settings file is overridden only by what was really typed.
Db = Annotated[
    str | None,
    Option(envvar="PASC_OMOP_DB", metavar="DB", help="A DuckDB file or a SQLAlchemy URL."),
]
Config = Annotated[Path | None, Option(help="A TOML file of options and settings.")]
CdmSchema = Annotated[str | None, Option(help="The CDM's schema. Default: the connection's own.")]
VocabSchema = Annotated[str | None, Option(help="The vocabulary's schema. Default: the CDM's.")]
ResultsSchema = Annotated[str | None, Option(help="The schema to write to. Default: results.")]
Prefix = Annotated[str | None, Option(help="The start of our tables' names. Default: pasc_.")]
DataEnd = Annotated[
    str | None,
    Option(metavar="YYYY-MM-DD", help="The data's last day. Default: the last day observed."),
]
Model = Annotated[Path | None, Option(metavar="DIR", help="The model's folder.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The folder for what may be shared.")]
Seed = Annotated[int | None, Option(help="The seed of every random choice. Default: 0.")]
SaveSql = Annotated[Path | None, Option(metavar="DIR", help="Save the SELECT of each step here.")]
Classes = Annotated[int | None, Option(help="The number of classes.")]
Target = Annotated[str | None, Option(help="For demand: the hospital that the report opens with.")]
Verbose = Annotated[bool, Option("--verbose", help="Log each SQL step and its time.")]

_Value = TypeVar("_Value")


@contextmanager
def running(context: Context, *arguments: str) -> Iterator["CommandSettings"]:
    """Show progress, and give the command's settings: all it was given but `arguments`."""
    from pasc_omop.cli.progress import showing_progress
    from pasc_omop.database.engines import looks_like_a_url
    from pasc_omop.jobs.settings import CommandSettings

    given = {name: value for name, value in context.params.items() if value is not None}
    config, verbose = given.pop("config", None), given.pop("verbose", False)
    overrides = {
        name: Path(value).expanduser().absolute()
        if name in ("keys", "model", "out", "save_sql", "state")
        else value
        for name, value in given.items()
        if name not in arguments
    }
    if "db" in overrides and not looks_like_a_url(given["db"]):
        overrides["db"] = str(Path(given["db"]).expanduser().absolute())
    settings = CommandSettings.read(Path(config) if config else None, overrides)
    with showing_progress(verbose=verbose):
        yield settings


def typed(context: Context, name: str) -> bool:
    """Whether an option was on the command line, rather than in the environment or a file."""
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def required(value: _Value | None, name: str) -> _Value:
    if value is None:
        also = " or PASC_OMOP_DB" if name == "db" else ""
        raise InputError(f"Give --{name}{also}, or put {name} in the file given to --config.")
    return value


def address(settings: "CommandSettings") -> str:
    return required(settings.db, "db").get_secret_value()
