"""Each study's headline against the simulator's truth, on hospitals built to mislead it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    """A measured figure and the range that it must lie in. With no range it is only shown."""

    name: str
    measured: float
    lowest: float | None = None
    highest: float | None = None

    @property
    def met(self):
        return (self.lowest is None or self.measured >= self.lowest) and (
            self.highest is None or self.measured <= self.highest
        )

    def __str__(self):
        limits = {"at least": self.lowest, "at most": self.highest}
        goal = ", ".join(f"{words} {at:g}" for words, at in limits.items() if at is not None)
        verdict = f"{'met' if self.met else 'MISSED'}: {goal}" if goal else ""
        return f"{self.measured:9.3f}  {self.name}  {verdict}".rstrip()
