"""Time the paper's whole grid: 432,165 patients, 8 targets, 4 classes and 35 outcomes.

    OMP_NUM_THREADS=1 python -m benchmarks.transfer_grid

The clock covers both rounds at every site, the coordinator and the diagnostics, starting from
covariate cells. Site sizes and covariate shares follow Table 1 of Wu et al. 2024.
"""

import time

import numpy as np
from scipy.special import expit

from pasc_omop.methods.network import converse
from pasc_omop.methods.transfer import Cells, LocalSites, TransferPlan, TransferSite, coordinate

SITE_SIZES = [74_139, 104_355, 63_211, 24_253, 78_996, 31_768, 31_318, 24_125]
CLASS_SHARES = [0.15, 0.3, 0.48, 0.07]
LEVEL_SHARES = {
    "age": [0.34, 0.33, 0.18, 0.15],
    "sex": [0.53, 0.47],
    "ethnicity": [0.53, 0.18, 0.15, 0.14],
    "location": [0.74, 0.19, 0.07],
    "obesity": [0.5, 0.28, 0.22],
    "period": [0.19, 0.06, 0.12, 0.16, 0.14, 0.14, 0.19],
    "visits": [0.4, 0.3, 0.2, 0.1],
}
FACTORS = [name for name, shares in LEVEL_SHARES.items() for _ in shares[1:]]
OUTCOMES = 35


def simulate(rng, size, exposure_slopes, intercepts, slopes):
    """Return the cells of one class at one site."""
    widths = [len(shares) for shares in LEVEL_SHARES.values()]
    levels = [
        rng.choice(len(shares), size, p=rng.dirichlet(60 * np.array(shares)))
        for shares in LEVEL_SHARES.values()
    ]
    cell, people = np.unique(np.ravel_multi_index(levels, widths), return_counts=True)
    codes = np.unravel_index(cell, widths)
    design = np.hstack([np.eye(n)[code, 1:] for n, code in zip(widths, codes, strict=True)])
    infected = rng.binomial(people, expit(-2.1 + design @ exposure_slopes))
    design, exposed = np.tile(design, (2, 1)), np.repeat([0, 1], len(cell))
    counts = np.append(people - infected, infected)
    risk = expit(intercepts + np.column_stack([design, exposed]) @ slopes)
    return Cells(design, exposed, counts, rng.binomial(counts[:, None], risk))


def main():
    rng = np.random.default_rng(0)
    model = (
        rng.normal(0, 0.25, len(FACTORS)),
        np.append([-2.8, -1.8], rng.uniform(-5.5, -3, OUTCOMES - 2)),
        rng.normal(0, 0.25, (len(FACTORS) + 1, OUTCOMES)),
    )
    model[2][-1, 2:] = 0  # all but the first two outcomes are negative controls
    cells = {
        name: dict(
            enumerate(simulate(rng, size, *model) for size in rng.multinomial(total, CLASS_SHARES))
        )
        for name, total in zip("ABCDEFGH", SITE_SIZES, strict=True)
    }
    tables = [table for by_class in cells.values() for table in by_class.values()]
    patients = sum(table.counts.sum() for table in tables)
    print(f"{patients:,.0f} patients in {sum(len(table.counts) for table in tables):,} cells")
    for least_count, least_events in (1, 1), (11, 1), (11, 11):
        start = time.process_time()
        columns = range(len(FACTORS))
        plan = TransferPlan(
            list(cells),
            range(4),
            columns,
            range(OUTCOMES),
            FACTORS,
            least_count,
            detailed=2,
            least_events=least_events,
        )
        network = LocalSites([TransferSite(plan, *site) for site in cells.items()])
        effects = converse(coordinate(plan), network).effects.query("estimator == 'transfer'")
        network.diagnostics()
        print(
            f"minimum cell count {least_count}, least events {least_events}: "
            f"{time.process_time() - start:.1f} CPU seconds, "
            f"{network.rounds} rounds, {effects.risk_difference.count():,} of {len(effects):,} "
            "effects estimated"
        )
        controls = effects.query("outcome >= 2 and gap == ''")
        for label, rows in ("all", controls), ("not borderline", controls.query("~borderline")):
            print(f"  {label}: {len(rows)} controls, mean log ratio {rows.log_rr.mean():+.3f}")


if __name__ == "__main__":
    main()
