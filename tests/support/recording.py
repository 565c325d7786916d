"""Ways in which a finished CDM records less, and how near a study then comes to the truth."""

from string import ascii_uppercase

import pandas as pd
from scipy.optimize import linear_sum_assignment

import pasc_omop
from pasc_omop import Settings
from pasc_omop.synthetic import concepts
from pasc_omop.synthetic.organs import LABORATORY
from tests.support.studies import table

NO_RESULTS = (f"DELETE FROM measurement WHERE measurement_concept_id IN {LABORATORY}",)
FEWER_RESULTS = (f"{NO_RESULTS[0]} AND HASH(measurement_id) % 5 > 0",)
#: This takes their SARS-CoV-2 tests too.
FEWER_PATIENTS_MEASURED = ("DELETE FROM measurement WHERE HASH(person_id) % 5 > 0",)
NO_RANGES = ("UPDATE measurement SET range_low = NULL, range_high = NULL",)
NO_PROCEDURES = ("DELETE FROM procedure_occurrence",)
NO_EXPOSURE = (f"DELETE FROM observation WHERE observation_concept_id = {concepts.EXPOSURE}",)
#: Half of all diagnoses but MIS-C's own, which without a standard concept is 0.
FEWER_DIAGNOSES = tuple(
    f"DELETE FROM {name} WHERE HASH({name}_id) % 2 = 0 AND {concept} NOT IN (0, {concepts.MIS})"
    for name, concept in (
        ("condition_occurrence", "condition_concept_id"),
        ("observation", "observation_concept_id"),
    )
)


def run(installed, out, **settings):
    """Run the study on DuckDB sites, which are named A, B and so on."""
    named = dict(zip(ascii_uppercase, (site.db for site in installed), strict=False))
    return pasc_omop.subphenotypes(named, out=out, settings=Settings.parse(settings))


def share_errors(installed, truths, out):
    """Return each site's largest error in a class's share, if as many were found as planted."""
    placed = pd.concat(
        pd.DataFrame(site.result("subphenotype", "person_id, class_id"))
        .set_axis(["person_id", "class_id"], axis="columns")
        .merge(truth)
        .assign(site=name)
        for name, site, truth in zip(ascii_uppercase, installed, truths, strict=False)
    ).reset_index(drop=True)
    agreement = pd.crosstab(placed["class_id"], placed["mis_c_class"])
    if len(agreement) != len(agreement.columns):
        return {}
    planted = agreement.columns[linear_sum_assignment(-agreement)[1]]
    true = pd.crosstab(placed["site"], placed["mis_c_class"], normalize="index")[planted]
    found = table(out, "class_shares").pivot(index="site", columns="class_id", values="share")
    return (true - found.loc[true.index].fillna(0).to_numpy()).abs().max(axis=1).to_dict()
