"""The smallest study that has fold models: each is told apart by its number of trees."""

from types import SimpleNamespace
from typing import ClassVar

import numpy as np
import xgboost

from pasc_omop.jobs.runs import publishing
from pasc_omop.phenotyping import fold_models
from pasc_omop.phenotyping.model_folder import Manifest, Model


class TinyManifest(Manifest):
    study: ClassVar[str] = "tiny"

    @property
    def layout(self):
        return SimpleNamespace(columns=["x"])


def tiny_model(trees, **more):
    data = xgboost.DMatrix(np.eye(2, 1), [0, 1], feature_names=["x"])
    manifest = TinyManifest(
        **{"synthetic": True, "filled_share": 0, "provenance": {"note": 'é "a",\n\\'}, **more}
    )
    return Model(manifest, xgboost.train({"nthread": 1}, data, trees))


def train(installed, folder, trees=(1, 2), seed=5, **settings):
    """Publish fold models with these numbers of trees, and save and return their model."""
    with publishing(installed.db, installed.settings(**settings), "train") as (site, run):
        model = tiny_model(1, training_site=fold_models.training_site(site, run))
        folds = fold_models.FoldModels(seed, [tiny_model(number) for number in trees])
        fold_models.stage_fold_models(run, model, folds)
        with model.saving(folder):
            run.publish()
    return model


def found(installed, model, **settings):
    """Return the seed and each fold model's trees, or None, and the cautions."""
    with publishing(installed.db, installed.settings(**settings), "score") as (site, run):
        folds = fold_models.find_fold_models(site, run, model)
        cautions = fold_models.in_sample_cautions(site, run, model, folds)
    if folds is None:
        return None, cautions
    assert all(held_out.manifest == tiny_model(1).manifest for held_out in folds.models)
    return (folds.seed, [each.booster.num_boosted_rounds() for each in folds.models]), cautions
