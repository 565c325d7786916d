"""One run at a time, on a catalog that has no locks.

A run announces itself with a view, and changes the view every few seconds. It may go on if no
other run's view is changing. Since each announces itself before it looks, of two that start
together at least one sees the other. No clocks are compared.
"""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pasc_omop.database.engines.base import Backend, EngineError

BEAT_SECONDS = 10.0
#: A view that stays the same for this many beats is that of a killed run.
_MISSED_BEATS = 6


class Lease:
    def __init__(self, backend: Backend, schema: str) -> None:
        self._backend, self._schema = backend, schema
        self._stem = f"{backend.settings.prefix}lock_"
        self._name = self._stem + secrets.token_hex(6)
        self._view = backend.qualified(schema, self._name)
        self._released = threading.Event()

    @contextmanager
    def held(self) -> Iterator[bool]:
        """Try to be the only run, and say whether that worked."""
        self._backend.execute(f"CREATE VIEW {self._view} AS SELECT '' AS beat")
        heart = threading.Thread(target=self._keep_beating, daemon=True)
        heart.start()
        try:
            yield self._is_alone()
        finally:
            self._released.set()
            heart.join()
            with suppress(EngineError):
                self._backend.execute(f"DROP VIEW IF EXISTS {self._view}")

    def confirm(self) -> None:
        """Raise if this run stood still for so long that another has taken its place."""
        if self._name not in self._backend.tables(self._schema):
            raise EngineError("another run took this one for killed, and went on. Run it again.")

    def _keep_beating(self) -> None:
        while not self._released.wait(BEAT_SECONDS):
            with suppress(EngineError):
                beat = secrets.token_hex(6)
                self._backend.execute(f"ALTER VIEW {self._view} AS SELECT '{beat}' AS beat")

    def _is_alone(self) -> bool:
        first = others = self._beats()
        for _ in range(_MISSED_BEATS * 2):
            if not others:
                return True
            time.sleep(BEAT_SECONDS / 2)
            others = {view: beat for view, beat in self._beats().items() if view in first}
            if any(beat != first[view] for view, beat in others.items()):
                return False
        self._backend.execute(*(f"DROP VIEW IF EXISTS {view}" for view in others))
        return True

    def _beats(self) -> dict[str, str]:
        beats = {}
        for name in self._backend.tables(self._schema, f"{self._stem}[0-9a-f]{{12}}$"):
            if name != self._name:
                view = self._backend.qualified(self._schema, name)
                try:
                    (beats[view],) = self._backend.first_row(f"SELECT beat FROM {view}")
                except EngineError:
                    # Unless its run has just ended.
                    if name in self._backend.tables(self._schema):
                        raise
        return beats
