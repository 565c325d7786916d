"""How numbers are written on a page. None is a value that the gate withheld."""

from math import ceil

from markupsafe import Markup

from pasc_omop.reports.layout import Row

WITHHELD = "\N{EN DASH}"


def count(value: int | None, *, least_count: int, words: bool = False) -> str:
    if value is None:
        return f"fewer than {least_count}" if words else f"<{least_count}"
    return f"about {value:,}" if words and least_count > 1 else f"{value:,}"


def number(value: object, digits: int, sign: str = "-") -> str:
    if not isinstance(value, int | float):
        return WITHHELD
    return f"{value:{sign}z,.{digits}f}".replace("-", "\N{MINUS SIGN}")


def percent(share: float | None, digits: int = 1) -> str:
    return WITHHELD if share is None else f"{number(100 * share, digits)}%"


def per_thousand(share: float | None) -> str:
    return WITHHELD if share is None else number(1000 * share, 0)


def class_name(class_id: int) -> str:
    return f"Class {class_id}"


def with_limits(estimate: str, lower: str, upper: str) -> str:
    if WITHHELD in (estimate, lower, upper):
        return estimate
    return Markup("{} <small>({} to {})</small>").format(estimate, lower, upper)


def interval(row: Row, name: str, digits: int | None = None) -> str:
    """Write a column with its _lower and _upper ends: as a percentage, unless given `digits`."""
    values = [row[name + end] for end in ("", "_lower", "_upper")]
    if digits is not None:
        return with_limits(*(number(value, digits) for value in values))
    estimate, lower, upper = map(percent, values)
    return with_limits(estimate, lower.rstrip("%"), upper.rstrip("%"))


def difference(row: Row, name: str = "risk_difference", limits: str = "") -> str:
    """Write a risk difference and its interval, per 1,000. `limits` is their columns' prefix."""
    return with_limits(*(per_thousand(row[n]) for n in (name, f"{limits}lower", f"{limits}upper")))


def calibrated_ratio(row: Row) -> str:
    return with_limits(*(number(row[f"calibrated_{n}"], 2) for n in ("ratio", "lower", "upper")))


def heat(row: Row, *, least_count: int) -> tuple[str, float]:
    """Return a heat map's text and shade. A withheld share is shown as the bound that it obeys."""
    if row["share"] is not None:
        return percent(row["share"], 0), row["share"]
    if row["people"] is None:
        return WITHHELD, 0
    bound = ceil(100 * least_count / row["people"])
    if row["people_with"] is None:
        return Markup("<small>&lt;{}%</small>").format(bound), 0
    return f">{100 - bound}%", 1 - bound / 200
