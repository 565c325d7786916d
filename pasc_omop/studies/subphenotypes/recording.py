"""Which site records what less: the tables, and what a reader is told."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pasc_omop.analyses.slots import read_slots
from pasc_omop.disclosure import Declaration, Gate, Released
from pasc_omop.methods.latent_classes import LatentClassFit
from pasc_omop.methods.network import Arrays
from pasc_omop.reports.shares import with_share
from pasc_omop.studies.subphenotypes.settings import INDICATORS, MEASUREMENTS, SubphenotypeSettings

_RATES = Declaration(
    "recording", ("cohort", "site", "item"), ("people", "people_expected", "people_recorded")
)
_MEASURED = Declaration("measured", ("site", "item"), ("people", "people_with"))
#: A site is named if it measures something in under this part of the highest site's share.
_FAR_FEWER = 0.5


def rate_table(
    gate: Gate, sites: Sequence[str], cohorts: Mapping[str, tuple[LatentClassFit, Arrays]]
) -> Released:
    """Return a row for each indicator that a site records less, unless the site is withheld."""
    rows = [
        (cohort, site, INDICATORS[str(item.name)], *counts)
        for cohort, (fit, totals) in cohorts.items()
        for site, slot in zip(sites, read_slots("recording", totals), strict=True)
        for item, counts in zip(fit.items, slot.T, strict=True)
        if np.isfinite(counts[0])
    ]
    released = gate.release(_RATES, pd.DataFrame(rows, columns=_RATES.columns))
    return released.derive(rate=lambda table: table["people_recorded"] / table["people_expected"])


def measured_table(gate: Gate, sites: Sequence[str], totals: Arrays) -> Released:
    """Return the share of each site's children who had each test."""
    slots = zip(sites, read_slots("classes", totals), read_slots("measured", totals), strict=True)
    rows = [
        (site, item, people, count)
        for site, (people, *_), counts in slots
        for item, count in zip(MEASUREMENTS.values(), counts, strict=True)
    ]
    released = gate.release(_MEASURED, pd.DataFrame(rows, columns=_MEASURED.columns))
    return with_share(released, "share", "people_with", "people")


def items_by_site(table: Released) -> dict[str, list[str]]:
    items: dict[str, list[str]] = {}
    for row in table.rows:
        items.setdefault(row["site"], []).append(row["item"])
    return items


def cautions(
    records_less: Mapping[str, list[str]],
    measured: Released,
    gate: Gate,
    settings: SubphenotypeSettings,
) -> list[str]:
    said = [
        f"{site} records these less often than the other hospitals, for children of the same "
        f"class: {', '.join(items)}. The classes and its shares of them allow for that."
        for site, items in records_less.items()
    ]
    table = measured.frame.dropna(subset="people")
    at_most = table["people_with"].fillna(gate.least_count - 1) / table["people"]
    highest = table.groupby("item")["share"].transform("max").fillna(0)
    profile = "are left out of" if settings.profile_among_measured else "count as normal in"
    for site, rows in table[at_most < _FAR_FEWER * highest].groupby("site", sort=False):
        said.append(
            f"{site} has records of these for far fewer of its children than another hospital: "
            f"{', '.join(rows['item'])}. Children without them {profile} that part of the "
            "profile." + " The classes make no allowance for it." * (site not in records_less)
        )
    return said
