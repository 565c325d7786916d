"""Placing a child who was not in the study, from the report's tables alone."""

from collections.abc import Iterable
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from pasc_omop.analyses.plan import ALL_SITES
from pasc_omop.errors import InputError, did_you_mean
from pasc_omop.files import MEGABYTE, PathLike, read_text

#: Stands in for a count that was suppressed as too small.
_A_FEW = 2


def demand_class(
    out: PathLike, conditions: Iterable[str], *, site: str | None = None
) -> dict[int, float]:
    """Return the probability of each class for a new child, from a demand report's folder.

    `conditions` are names from class_conditions.csv. The classes' shares are those of `site`.
    """
    out = Path(out)
    items, shares = (
        pd.read_csv(
            StringIO(read_text(out / f"{name}.csv", "demand report's table", limit=10 * MEGABYTE)),
            converters={"site": str, "item": str},
        )
        for name in ("class_conditions", "class_shares")
    )
    few = _A_FEW / items["people"].fillna(2 * _A_FEW)
    chance = items["share"].fillna(few.where(items["people_with"].isna(), 1 - few))
    table = items.assign(chance=chance).pivot(index="item", columns="class_id", values="chance")
    known = {name.lower(): name for name in table.index}
    names = [conditions] if isinstance(conditions, str) else conditions
    had = [name.strip().lower() for name in names]
    for name in set(had) - known.keys():
        raise InputError(f"The study has no condition {name!r}.{did_you_mean(name, known)}")
    if (site or ALL_SITES) not in set(shares["site"]):
        raise InputError(f"The study has no site {site!r}. Leave it out to use all the sites.")
    has = table.index.str.lower().isin(had)
    prior = shares["in_class"][shares["site"] == (site or ALL_SITES)].fillna(_A_FEW).to_numpy()
    likelihood = np.where(has[:, None], table, 1 - table)
    posterior = softmax(np.log(prior) + np.log(likelihood).sum(axis=0))
    return dict(enumerate(posterior.tolist(), start=1))
