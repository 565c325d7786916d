import numpy as np
import pytest
from scipy.sparse import csr_array

from pasc_omop.methods import boosting
from pasc_omop.methods.model_choice import capped_sample, search_grid


def interacting(classes):
    rng = np.random.default_rng(0)
    flags = rng.integers(2, size=(900, 5))
    labels = (flags[:, 0] ^ flags[:, 1]) * (1 + flags[:, 2] * (classes == 3))
    return csr_array((flags * rng.integers(1, 9, flags.shape)).astype(np.float32)), labels


def test_a_sample_keeps_every_class():
    labels = np.repeat([0, 1, 2], [100, 10, 5])
    assert np.bincount(labels[capped_sample(labels, 8, seed=0)]).tolist() == [8, 8, 5]


@pytest.mark.parametrize("classes", [2, 3])
def test_the_search_finds_the_depth_that_an_interaction_needs(classes):
    chosen = search_grid(
        *interacting(classes),
        trees=[2, 30],
        grid={"max_depth": [1, 4]},
        folds=3,
        least_count=11,
        seed=0,
    )
    assert chosen == (30, {"max_depth": 4})


@pytest.mark.parametrize("classes", [2, 3])
def test_coarsening_keeps_the_scores_and_hides_the_largest_value(classes):
    features, labels = interacting(classes)
    options = {"trees": 20, "parameters": {}, "least_count": 11, "seed": 0}
    exact = boosting.grow_booster(features, labels, **options)
    shared = boosting.fit_booster(features, labels, list("abcde"), **options)
    found, unrounded = (boosting.class_probabilities(one, features) for one in (shared, exact))
    # Leaves are rounded to the effect of two cases, which is large at XGBoost's default rate.
    assert np.abs(found - unrounded).max() < 0.05
    assert np.abs(found - unrounded).mean() < 0.01
    splits = shared.trees_to_dataframe()["Split"].dropna()
    assert ((splits <= 8) | (splits == 1e9)).all()
    with pytest.raises(TypeError, match="Give a sparse array"):
        boosting.predict(shared, features.toarray())
