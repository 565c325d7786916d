"""What the two scans share: from the data under each node to the table of cuts."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from pasc_omop.methods.arrays import Flags, Integers
from pasc_omop.methods.tree_scan.hierarchy import Hierarchy
from pasc_omop.methods.tree_scan.likelihood import LEAST_CASES, Null, largest_ratios, p_values
from pasc_omop.methods.tree_scan.sets import Sets, first_alike, member_sums


def score_cuts(
    hierarchy: Hierarchy,
    reached: Integers,
    under: Sets,
    own_cases: Integers,
    null: Null,
    simulate: Callable[[Integers], Iterable[Integers]],
    among: Flags,
) -> pd.DataFrame:
    """Return a row for each node in `reached` that has data, the largest ratio first.

    `under` is (units, reached nodes), where a unit is a person or one node's own counts and
    holds `own_cases`. Only the units `among` count. `simulate` takes some of its columns, and
    yields their cases under the null in batches of (columns, replicates).
    """
    most_specific_first = np.lexsort((reached, -hierarchy.depth[reached]))
    alike = first_alike(under, among, most_specific_first)
    # Nodes with the same units tie in every replicate, so one stands for them all.
    rivals = np.flatnonzero((alike == np.arange(len(alike))) & (null.total >= LEAST_CASES))
    cases = member_sums(under, own_cases)
    llr = null.llr(cases)
    # Without a cut every p-value is 1, whatever the replicates hold.
    maxima = largest_ratios(null.take(rivals), simulate(rivals)) if llr.any() else np.zeros(0)
    table = pd.DataFrame(
        {
            "node": hierarchy.nodes[reached].to_numpy(),
            "level": hierarchy.level[reached],
            "cases": cases,
            "total": null.total,
            "expected": null.expected,
            "llr": llr,
            "p_value": p_values(llr, maxima),
            "same_as": hierarchy.nodes[reached[alike]].to_numpy(),
        }
    )
    order = np.lexsort((reached, -llr))
    return table.iloc[order[null.total[order] > 0]].reset_index(drop=True)
