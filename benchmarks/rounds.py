"""The rounds that each multi-site study takes, and how near it ends to the best pooled fit.

Name a study to measure that one alone.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import pasc_omop
from benchmarks.validity.mis_c import PAPER
from pasc_omop.clinical.code_groups import shipped_groups
from pasc_omop.database.bits import unpack_bits
from pasc_omop.methods import fit_latent_classes
from tests.support.sites import Installed
from tests.support.studies import INDICATORS, members, network_of

SEEDS = range(101, 111)


def one_network(folder, seed, studies):
    hospitals = pasc_omop.synth(folder, sites=4, persons=8500, seed=seed)
    installed = [Installed(str(hospital.db), {}) for hospital in hospitals]

    def pooled(study):
        rows = pd.concat([members(site, study)[0] for site in installed], keys=range(4))
        return rows.assign(site=rows.index.get_level_values(0)).reset_index(drop=True)

    misc, children = pooled("subphenotypes").query("acute == 0"), pooled("demand")
    signs = misc[list(INDICATORS)].astype(int), misc["site"]
    conditions = len(shipped_groups("chronic_conditions").names)
    jobs = {
        "subphenotypes, 2 to 6 classes": ("subphenotypes", PAPER, *signs),
        "subphenotypes, 3 classes": ("subphenotypes", PAPER | {"classes": 3}, *signs),
        "demand": ("demand", {}, unpack_bits(children, conditions), children["site"]),
    }
    for name, (study, own, items, site) in jobs.items():
        if study not in studies:
            continue
        named, settings = network_of(installed, **{study: own})
        summary = getattr(pasc_omop, study)(named, settings=settings).summary
        best = fit_latent_classes(items, summary["classes"], site=site, starts=40, seed=1)
        yield {
            "study": name,
            **{key: summary[key] for key in ("people", "classes", "rounds", "converged")},
            "short_of_best": round(best.log_likelihood - summary["log_likelihood"], 3),
        }


if __name__ == "__main__":
    studies = sys.argv[1:] or ["subphenotypes", "demand"]
    with tempfile.TemporaryDirectory() as scratch:
        found = pd.DataFrame(
            row for seed in SEEDS for row in one_network(Path(scratch), seed, studies)
        )
    print("Synthetic, over", len(SEEDS), "networks:")
    print(found.groupby("study").agg(["min", "median", "max"]).T.to_string())
