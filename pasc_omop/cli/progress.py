"""Showing the library's log: as a live line on a terminal, and as plain lines anywhere else."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

_SECONDS_BETWEEN_LINES = 10


class _LiveLine(logging.Handler):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress
        self._task = progress.add_task("Starting", total=None)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.INFO:
            self._progress.console.print(record.getMessage(), style="yellow", markup=False)
            return
        done, total = getattr(record, "progress", (0, None))
        (task,) = self._progress.tasks
        # `update` takes a total of None for "unchanged", not for "unknown".
        task.total = total or None
        self._progress.update(self._task, description=record.getMessage(), completed=done)


class _PlainLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        done, total = getattr(record, "progress", (0, 0))
        share = f" ({done / total:.0%} done)" if done and total else ""
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {super().format(record)}{share}"


class _NowAndThen(logging.Filter):
    """Keep a step's progress from filling a nightly log."""

    _step, _shown_at = "", 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if not hasattr(record, "progress"):
            return True
        step = record.getMessage()
        if step == self._step and record.created < self._shown_at + _SECONDS_BETWEEN_LINES:
            return False
        self._step, self._shown_at = step, record.created
        return True


@contextmanager
def showing_progress(*, verbose: bool) -> Iterator[None]:
    logger = logging.getLogger("pasc_omop")
    with ExitStack() as stack:
        handler: logging.Handler
        if sys.stderr.isatty() and not verbose:
            columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn()
            progress = Progress(
                *columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True
            )
            handler = _LiveLine(stack.enter_context(progress))
        else:
            handler = logging.StreamHandler(sys.stderr)
            handler.setFormatter(_PlainLines("%(levelname)s %(message)s"))
            handler.addFilter(_NowAndThen())
        logger.setLevel(logging.DEBUG if verbose else logging.INFO)
        logger.addHandler(handler)
        stack.callback(logger.removeHandler, handler)
        yield
