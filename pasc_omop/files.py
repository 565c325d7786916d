"""Reading the small files that users write, and writing files that appear whole."""

import csv
import os
import tempfile
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from pasc_omop.errors import InputError, PascError

PathLike = str | os.PathLike[str]

MEGABYTE = 1_000_000
#: How far down a table's header may be, below titles and empty rows.
MAX_HEADER_LINE = 20
#: The mode of an ordinary new file, before the umask.
_ANYONE = 0o666


def read_bytes(path: Path, what: str, *, limit: int) -> bytes:
    """Return the content of a file of at most `limit` bytes. `what` names it in errors."""
    try:
        if path.stat().st_size > limit:
            raise InputError(
                f"The {what} {path} is over the limit of {limit // MEGABYTE} MB. "
                "Check that this is the file you meant."
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read the {what} {path}: {error.strerror}. Check the path."
        ) from None


def read_text(path: Path, what: str, *, limit: int) -> str:
    """Return the text of a UTF-8 file of at most `limit` bytes."""
    try:
        return read_bytes(path, what, limit=limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"The {what} {path} is not UTF-8 text. Save it as UTF-8.") from None


def column_name(header: str) -> str:
    return "_".join(header.strip().strip("'").lower().split())


def find_header(lines: Sequence[str], known: Container[str]) -> tuple[int, str, list[str]] | None:
    """Find the first line with two `known` names: the lines above it, its separator, its names."""
    for above, line in enumerate(lines[:MAX_HEADER_LINE]):
        for separator in ",\t;|":
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator), [])
            headers = [column_name(cell) for cell in cells]
            if len({name for name in headers if name in known}) >= 2:
                return above, separator, headers
    return None


def writable_folder(folder: Path) -> Path:
    """Create `folder` if need be and prove that it takes files, before any long work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to the folder {folder}: {error.strerror}. Choose another folder."
        ) from None
    return folder


def write_whole(path: Path, content: bytes, *, mode: int = _ANYONE) -> None:
    """Write `path` so that a reader, or a crash, sees the old content or all of the new."""
    with _written_aside(path.parent, {path.name: content}, mode) as partials:
        partials[path.name].replace(path)


def write_together(folder: Path, files: Mapping[str, bytes], replacing: Iterable[str]) -> None:
    """Write `files`, and remove those of `replacing`. A full disk leaves the folder as it was.

    The last file vouches for the rest: it is absent while they are being renamed into place.
    """
    for name in files:
        for abandoned in folder.glob(f".{name}.*.partial"):
            abandoned.unlink(missing_ok=True)
    with _written_aside(folder, files) as partials:
        for name in (*list(files)[-1:], *(set(replacing) - files.keys())):
            (folder / name).unlink(missing_ok=True)
        for name, partial in partials.items():
            partial.replace(folder / name)


@contextmanager
def _written_aside(
    folder: Path, files: Mapping[str, bytes], mode: int = _ANYONE
) -> Iterator[dict[str, Path]]:
    partials = {name: folder / f".{name}.{os.getpid()}.partial" for name in files}
    try:
        for name, partial in partials.items():
            try:
                partial.touch(mode)
                partial.write_bytes(files[name])
            except OSError as error:
                raise PascError(
                    f"Cannot write {folder / name}: {error.strerror}. Check the folder's free "
                    "space and permissions, and run this again."
                ) from None
        yield partials
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)
