"""Who is in the study, and how well the weights balance them, as released tables."""

from itertools import product

import numpy as np
import pandas as pd

from pasc_omop.analyses.classes import share_table
from pasc_omop.analyses.labels import ALL_SITES
from pasc_omop.analyses.slots import read_slots
from pasc_omop.disclosure import Declaration, Gate, Released
from pasc_omop.methods.arrays import Integers
from pasc_omop.methods.network import Arrays
from pasc_omop.reports.shares import with_share
from pasc_omop.studies.demand.design import Design
from pasc_omop.studies.demand.variables import DESCRIBED, levels_of

_ARMS = ("comparator", "infected")
#: The paper's Table 1 lists five.
_CONDITIONS_SHOWN = 5
_COUNTS = ("people", "people_with")
_CHARACTERISTICS = Declaration("characteristics", ("cohort", "heading", "item"), _COUNTS)
_BY_SITE = Declaration("site_characteristics", ("site", "heading", "item"), _COUNTS)
_BALANCE = Declaration(
    "balance",
    ("site", "class_id", "covariate"),
    ("people",),
    dict.fromkeys(("before", "after"), ("people",)),
)
_OVERLAP = Declaration(
    "overlap", ("site", "class_id", "cohort"), ("effective_size",), {"support": ("effective_size",)}
)


def describe(gate: Gate, design: Design, totals: Arrays, adjusted: Integers) -> list[Released]:
    """Return the classes' shares by site, and then the other tables."""
    sites, classes = design.plan.sites, range(1, design.settings.classes + 1)
    sizes = read_slots("classes", totals)
    shares = share_table(
        gate,
        "class_shares",
        {ALL_SITES: totals["children"], **dict(zip(sites, sizes, strict=True))},
    )

    levels = [(variable.heading, name) for variable, _, name in levels_of(design.covariates)]
    conditions = totals["conditions"].round()
    commonest = np.argsort(-conditions.sum(axis=0), kind="stable")[:_CONDITIONS_SHOWN]
    # By the larger arm, since the two may share children.
    commonest = commonest[conditions.max(axis=0)[commonest] >= gate.least_count]
    items = [
        *levels,
        *((variable.heading, name) for variable, _, name in levels_of(DESCRIBED)),
        *(("Condition", design.conditions[place]) for place in commonest),
    ]
    counts = np.hstack([totals["characteristics"], conditions[:, commonest]])

    def counted(declaration: Declaration, rows: list[tuple[object, ...]]) -> Released:
        table = pd.DataFrame(rows, columns=[*declaration.labels, *_COUNTS]).round()
        return with_share(gate.release(declaration, table), "share", "people_with", "people")

    by_arm = [
        (arm, *item, totals["people"][row], counts[row, column])
        for (row, arm), (column, item) in product(enumerate(_ARMS), enumerate(items))
    ]
    site_levels = read_slots("levels", totals)
    by_site = [
        (site, *item, sizes[row, 0], site_levels[row, column])
        for (row, site), (column, item) in product(enumerate(sites), enumerate(levels))
    ]
    covariates = design.transfer_plan(gate.least_count).covariates
    shared = covariates[: len(covariates) - adjusted.shape[1]]
    compared = [
        (site, class_id, covariate)
        for site, (class_id, places) in product(sites, zip(classes, adjusted, strict=True))
        for covariate in (*shared, *(f"Condition: {design.conditions[n]}" for n in places))
    ]
    balance = pd.DataFrame(compared, columns=list(_BALANCE.labels))
    balance[["before", "after"]] = read_slots("balance", totals).reshape(-1, 2)
    balance["people"] = sizes[:, 1:].repeat(len(covariates))
    overlap = pd.DataFrame(product(sites, classes, _ARMS), columns=list(_OVERLAP.labels))
    overlap[["effective_size", "support"]] = read_slots("overlap", totals).reshape(-1, 2)
    return [
        shares,
        counted(_CHARACTERISTICS, [*by_arm]),
        counted(_BY_SITE, [*by_site]),
        gate.release(_BALANCE, balance),
        gate.release(_OVERLAP, overlap),
    ]
