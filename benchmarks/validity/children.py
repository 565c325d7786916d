"""The pediatric study against the simulator's truth. Each figure is a mean over the seeds."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

import pasc_omop
from benchmarks.validity import Check
from pasc_omop.phenotyping.model_folder import load_model
from pasc_omop.studies.pediatric.model import PediatricManifest
from pasc_omop.synthetic.vocabulary import vocabulary
from tests.support import sites
from tests.support.cdm import SEQUELAE, SEROLOGY
from tests.support.comparing import auroc
from tests.support.pediatric import VITAL_SIGNS, scores_with_truth

PERSONS, RARE_PERSONS = 15_000, 40_000
#: The end of the data when the main models are trained, six months before they score.
TRAINING_NIGHT = "2022-12-31"
#: Just after the largest wave, when about half of the cohort's windows are unfinished.
AFTER_A_WAVE = "2022-03-31"
#: For every model but the main ones, to save time.
SMALL = {"folds": 2, "replicates": 199, "grid": {"trees": [150], "max_depth": [3]}}
#: Ways in which the same children could be recorded at another hospital.
HABITS = {
    "vital signs at every visit": VITAL_SIGNS,
    "a telephone call after half of the visits": (
        "INSERT INTO visit_occurrence (person_id, visit_start_date, visit_concept_id) "
        "SELECT person_id, visit_start_date + 2, 0 FROM visit_occurrence "
        "WHERE visit_occurrence_id % 2 = 0"
    ),
    "half of the procedures": "DELETE FROM procedure_occurrence WHERE procedure_occurrence_id % 2",
}
GOALS = {
    "undiagnosed found, training site less like hospital": (-0.05, 0.05),
    "undiagnosed with PASC alone found, training site less like hospital": (-0.05, 0.05),
    "after a wave, share flagged over its final value": (0.95, 1.05),
    **{f"undiagnosed flagged, ratio with {habit}": (0.9, 1.1) for habit in HABITS},
    "no illness, AUROC": (0.45, 0.55),
    "no illness, share of models that chose the new code": (None, 0.1),
    "rare cases, share of cases": (0.02, 0.03),
}


def train(site, model, data_end=None, **pediatric):
    settings = site.settings(data_end=data_end, pediatric=pediatric)
    return pasc_omop.pediatric_train(site.db, model=model, settings=settings).summary


def score(site, model, data_end=None, **pediatric):
    settings = site.settings(data_end=data_end, pediatric=pediatric)
    return pasc_omop.pediatric_score(site.db, model=model, settings=settings)


def cuts_of(model):
    return {cut.concept_id for cut in load_model(model, PediatricManifest).manifest.cuts}


def undiagnosed(site, hospital, model):
    """Score a site, and return its undiagnosed children whose windows are finished."""
    score(site, model)
    children = scores_with_truth(site, hospital).query("diagnosis == 'none' and not unfinished")
    return children.assign(
        ill=children["pediatric_pasc"] | children["undiagnosed_mis_c"],
        score=children["p_pasc"] + children["p_misc"],
    )


def sensitivity(children, threshold=0.5):
    return (children["score"][children["ill"]] >= threshold).mean()


def ppv(children, threshold=0.5):
    return children["ill"][children["score"] >= threshold].mean()


def at_both_hospitals(installed, hospitals, models):
    """Each hospital trains, and is scored by both models, so the same children are compared."""
    planted = {branch.concept_id for branch in vocabulary().branches if branch.illness}
    for site, model in zip(installed, models, strict=True):
        summary = train(site, model, TRAINING_NIGHT)
        for name, value in summary.items():
            if name.startswith(("case_share", "au")) and name != "auroc_interval":
                yield f"cross-validated {name}", value
        yield "share of the planted branches chosen", len(cuts_of(model) & planted) / len(planted)

    for site, hospital, own, other in zip(installed, hospitals, models, models[::-1], strict=True):
        here, like = undiagnosed(site, hospital, own), undiagnosed(site, hospital, other)
        pasc_omop.clean(site.db)
        in_sample = undiagnosed(site, hospital, own)
        yield "undiagnosed found at the training site", sensitivity(here)
        yield "undiagnosed found there without fold models", sensitivity(in_sample)
        for who, query in (("", "ill"), (" with PASC alone", "pediatric_pasc")):
            difference = sensitivity(here.query(query)) - sensitivity(like.query(query))
            yield f"undiagnosed{who} found, training site less like hospital", difference
        yield "like hospital, share of the undiagnosed who are ill", like["ill"].mean()
        for threshold in (0.5, 0.2):
            yield f"like hospital, undiagnosed found at {threshold}", sensitivity(like, threshold)
            yield f"like hospital, PPV among the undiagnosed at {threshold}", ppv(like, threshold)
        for truth, column in (("pediatric_pasc", "p_pasc"), ("undiagnosed_mis_c", "p_misc")):
            ill, scores = like[truth].to_numpy(), like[column].to_numpy()
            area = auroc(scores[ill], scores[~ill]).estimate
            yield f"like hospital, AUROC of {column} among the undiagnosed", area


def unfinished_windows(trainer, site, hospital, folder):
    """Train and score just after a wave, and compare with what the same children come to."""
    model = folder / "early"
    for way, keep in (("", False), (", with keep_unfinished", True)):
        train(trainer, model, AFTER_A_WAVE, keep_unfinished=keep, **SMALL)
        result = score(site, model, AFTER_A_WAVE, keep_unfinished=keep)
        early = scores_with_truth(site, hospital)
        counted = early["person_id"][keep | ~early["unfinished"]]
        later = undiagnosed(site, hospital, model)
        final = scores_with_truth(site, hospital).set_index("person_id").loc[counted]
        in_the_end = (final["p_pasc"] + final["p_misc"] >= 0.5).sum()
        yield f"after a wave, share flagged over its final value{way}", result.probable / in_the_end
        yield f"after a wave, undiagnosed found by that night's model{way}", sensitivity(later)
        yield f"after a wave, PPV among the undiagnosed of that night's model{way}", ppv(later)
    yield "after a wave, share with unfinished windows", result.counts["unfinished"] / result.people


def recording_habits(trainer, site, model, folder):
    usual = score(site, model).undiagnosed
    changed = {name: sites.install(site.db, folder, then=[habit]) for name, habit in HABITS.items()}
    for habit, other in changed.items():
        yield f"undiagnosed flagged, ratio with {habit}", score(other, model).undiagnosed / usual
    counting, habit = folder / "counting", "vital signs at every visit"
    for way, counts in (("", False), (", with use_test_count", True)):
        summary = train(trainer, counting, use_test_count=counts, **SMALL)
        yield f"two folds, AUPR of MIS-C{way}", summary["aupr_misc"]
        yield f"two folds, AUPR of PASC{way}", summary["aupr_pasc"]
    ratio = score(changed[habit], counting).undiagnosed / score(site, counting).undiagnosed
    yield f"undiagnosed flagged, ratio with {habit} and use_test_count", ratio


def no_illness(folder, seed):
    """Codes by lot, and only from October 2021, when an irrelevant code comes into use too."""
    scenarios = "no_long_covid, new_code, drift"
    (hospital,) = pasc_omop.synth(folder, sites=1, persons=PERSONS, seed=seed, scenarios=scenarios)
    removed = [
        f"DELETE FROM condition_occurrence WHERE condition_concept_id = {SEQUELAE} "
        "OR condition_source_value = 'B94.8'",
        # The children with MIS-C, who are truly ill, have no other positive test.
        f"DELETE FROM measurement WHERE measurement_concept_id = {SEROLOGY}",
    ]
    site, model = sites.install(hospital.db, folder, then=removed), folder / "model"
    # The simulator draws no lots for those who are nearly adults when its data ends.
    settings = {**SMALL, "under_age": 14}
    yield "no illness, AUROC", train(site, model, **settings)["auroc"]
    chosen = vocabulary().new_code in cuts_of(model)
    yield "no illness, share of models that chose the new code", float(chosen)
    leaky = train(site, model, index_rule="paper", **settings)
    yield "no illness, AUROC with the paper's index dates", leaky["auroc"]


def rare_cases(folder, seed):
    (hospital,) = pasc_omop.synth(
        folder, sites=1, persons=RARE_PERSONS, seed=seed, scenarios="rare_cases"
    )
    site = sites.Installed(str(hospital.db), {})
    summary = train(site, folder / "model", **SMALL | {"folds": 5})
    yield "rare cases, share of cases", summary["case_share"]
    yield "rare cases, AUPR", summary["aupr"]
    yield "rare cases, AUROC", summary["auroc"]


def one_seed(folder, seed):
    hospitals = pasc_omop.synth(folder, sites=2, persons=PERSONS, seed=seed)
    first, second = installed = [sites.Installed(str(each.db), {}) for each in hospitals]
    models = [folder / "first", folder / "second"]
    yield from at_both_hospitals(installed, hospitals, models)
    yield from unfinished_windows(first, second, hospitals[1], folder)
    yield from recording_habits(first, second, models[0], folder)
    yield from no_illness(folder / "no_illness", seed)
    yield from rare_cases(folder / "rare", seed)


def measure(seeds: Sequence[int]) -> Iterator[Check]:
    figures = []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            figures += one_seed(Path(folder), seed)
    means = pd.DataFrame(figures, columns=["name", "value"]).groupby("name", sort=False)["value"]
    measured = means.mean()
    for name, value in measured.items():
        yield Check(name, value, *GOALS.get(name, ()))
    assert GOALS.keys() <= set(measured.index), "A goal names no figure."
