import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, norm
from sklearn.metrics import roc_auc_score, roc_curve

from pasc_omop.methods.evaluation import Sample, wilson, youden_threshold
from pasc_omop.phenotyping import evaluation
from tests.support.comparing import auroc


@pytest.fixture
def tied():
    rng = np.random.default_rng(0)
    cases, controls = rng.beta(4, 2, 300).round(2), rng.beta(2, 3, 500).round(2)
    return cases, controls, np.arange(800) < 300, np.concatenate([cases, controls])


def test_the_auroc_is_scikit_learns(tied):
    cases, controls, labels, scores = tied
    assert auroc(cases, controls).estimate == pytest.approx(roc_auc_score(labels, scores))


def test_the_aurocs_interval_covers_the_truth_95_times_in_100():
    rng, truth = np.random.default_rng(1), norm.cdf(1.8 / np.sqrt(2))
    found = [auroc(rng.normal(1.8, 1, 40), rng.normal(0, 1, 60)) for _ in range(2000)]
    assert np.mean([f.lower < truth < f.upper for f in found]) == pytest.approx(0.95, abs=0.015)


def test_perfect_separation_still_has_an_interval_and_one_case_has_none():
    assert 0.8 < auroc(np.ones(20), np.zeros(30)).lower < 0.9
    assert np.isnan(auroc(np.ones(1), np.zeros(30)).estimate)


def test_the_youden_threshold_is_as_good_as_scikit_learns_best(tied):
    cases, controls, labels, scores = tied
    false_alarms, detected, _ = roc_curve(labels, scores)
    threshold = youden_threshold(Sample.of(cases), Sample.of(controls))
    gain = np.mean(cases >= threshold) - np.mean(controls >= threshold)
    assert gain == pytest.approx(max(detected - false_alarms))


@pytest.mark.parametrize("successes", [0, 3, 20])
def test_wilsons_interval_is_scipys(successes):
    expected = binomtest(successes, 20).proportion_ci(method="wilson")
    assert wilson(successes, 20) == pytest.approx(tuple(expected), abs=1e-12)


def test_a_weight_counts_as_that_many_people(tied):
    *_, labels, scores = tied
    weight = np.random.default_rng(0).integers(1, 5, len(scores))
    weighted = pd.DataFrame({"score": scores, "case": labels, "weight": weight})
    repeated = weighted.loc[weighted.index.repeat(weight)].drop(columns="weight")
    groups = {("weighted",): weighted, ("repeated",): repeated}
    found, expected = evaluation.areas(groups, ["way"]).set_index("way").to_dict("records")
    assert found["auroc"] == pytest.approx(roc_auc_score(labels, scores, sample_weight=weight))
    for name in ("labelled", "unlabelled", "aupr", "auroc"):
        assert found[name] == pytest.approx(expected[name])
    # But it brings the information of one.
    assert found["auroc_lower"] < expected["auroc_lower"]
    counts = evaluation.outcomes(groups, ["way"], np.array([0.5])).drop(columns="way")
    assert counts.iloc[0].tolist() == counts.iloc[1].tolist()
    assert counts["detected"].iloc[0] == weight[labels & (scores >= 0.5)].sum()
