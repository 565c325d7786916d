"""Fitting the model, and scoring each child with a scan, a search and a fit that never saw them."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from numpy.typing import NDArray

from pasc_omop.clinical.site import Site
from pasc_omop.methods import model_choice
from pasc_omop.methods.arrays import Integers
from pasc_omop.methods.boosting import Sparse, class_probabilities, fit_booster
from pasc_omop.studies import model_use
from pasc_omop.studies.pediatric import features
from pasc_omop.studies.pediatric.features import Cut, Layout
from pasc_omop.studies.pediatric.selection import VOCABULARIES, Tree, build_hierarchies
from pasc_omop.studies.pediatric.settings import Diagnosis, PediatricSettings

logger = logging.getLogger(__name__)

MODELS = {
    "xgboost": "XGBoost",
    "random_forest": "Random forest",
    "logistic": "Penalised logistic regression",
    "counts_only": "Visit and test counts alone",
}
#: Holding out this fold holds out nobody.
_NO_FOLD = -1
#: Exact SHAP values are dear, and their means settle long before this many children of a class.
_SHAP_CHILDREN = 2000


@dataclass(frozen=True)
class Training:
    booster: xgboost.Booster
    layout: Layout
    classes: list[Diagnosis]
    #: What the final search chose.
    chosen: dict[str, Any]
    #: The final model's cuts, with their scan results and the number of `folds` that had them.
    cuts: pd.DataFrame
    local_codes: dict[int, str]
    #: Patient-level, so it stays at the site: each child's position in `classes`, their fold,
    #: and each of MODELS' held-out probabilities for them, shaped (children, classes).
    labels: Integers
    fold: Integers
    held_out: dict[str, NDArray[np.float64]]
    #: The final model's inputs for a sample of each class, and the share that each row stands for.
    sample: Sparse
    sample_weights: NDArray[np.float64]


def select_cuts(
    site: Site, settings: PediatricSettings, children: pd.DataFrame, folds: list[int]
) -> pd.DataFrame:
    """Return the cuts chosen with each fold `held_out`. `children` has `label` -1 if set aside."""
    label, fold = children["label"].to_numpy(), children["fold"].to_numpy()
    followed, found = children["followed"].to_numpy(bool), []
    build_hierarchies(site.workspace)
    for done, domain in enumerate(VOCABULARIES):
        logger.info("Scanning the hierarchies", extra={"progress": (done, len(VOCABULARIES))})
        tree = Tree.read(site, settings, domain)
        for held_out in folds:
            cuts = tree.select(label > 0, followed, (label >= 0) & (fold != held_out))
            found.append(cuts.assign(domain=domain, held_out=held_out))
    return pd.concat(found, ignore_index=True)


def _cuts_in(rows: pd.DataFrame) -> list[Cut]:
    columns = rows.reindex(columns=["domain", "concept_id", "name"], fill_value="")
    return sorted({Cut(d, int(id_), name) for d, id_, name in columns.itertuples(index=False)})


@dataclass(frozen=True)
class _Fitter:
    site: Site
    settings: PediatricSettings

    def sample(self, labels: Integers) -> Integers:
        rng = np.random.default_rng(self.site.settings.seed)
        return model_choice.capped_sample(labels, self.settings.sample_per_class, rng)

    def search(self, inputs: Sparse, labels: Integers) -> dict[str, Any]:
        drawn, grid = self.sample(labels), self.settings.grid
        trees, parameters = model_choice.search_grid(
            inputs[drawn],
            labels[drawn],
            trees=grid.trees,
            # Left to itself XGBoost would store the exact share of each class in the model.
            grid={**grid.model_dump(exclude={"trees"}), "base_score": (0.5,)},
            folds=self.settings.search_folds,
            least_count=self.site.settings.least_count,
            seed=self.site.settings.seed,
        )
        return {"trees": trees, "parameters": parameters}

    def fit(
        self, inputs: Sparse, labels: Integers, names: list[str], chosen: dict[str, Any]
    ) -> xgboost.Booster:
        own = self.site.settings
        return fit_booster(
            inputs, labels, names, least_count=own.least_count, seed=own.seed, **chosen
        )

    def compare(
        self, inputs: Sparse, labels: Integers, unseen: Sparse, layout: Layout
    ) -> dict[str, NDArray[np.float64]]:
        """Fit each of MODELS, and return its probabilities for the `unseen` children."""
        chosen, drawn = self.search(inputs, labels), self.sample(labels)
        counts = np.flatnonzero(layout.inputs["family"] == "count")
        booster = self.fit(inputs, labels, layout.columns, chosen)
        plain = self.fit(inputs[:, counts], labels, [layout.columns[n] for n in counts], chosen)
        return {
            "xgboost": class_probabilities(booster, unseen),
            "random_forest": model_choice.forest_probabilities(
                inputs[drawn], labels[drawn], unseen, self.site.settings.seed
            ),
            "logistic": model_choice.logistic_probabilities(inputs, labels, unseen),
            "counts_only": class_probabilities(plain, unseen[:, counts]),
        }


def train(site: Site, settings: PediatricSettings, classes: list[Diagnosis]) -> Training:
    """Train on the children of `classes`, from pediatric/event and pediatric/visit_day."""
    workspace, rng = site.workspace, np.random.default_rng(site.settings.seed)
    children = workspace.fetch("pediatric/children")
    everyone = pd.Index(classes).get_indexer(pd.Index(children["diagnosis"]))
    dealt = model_choice.stratified_folds(everyone, settings.folds, rng)
    folds = list(range(settings.folds))
    cuts = select_cuts(
        site, settings, children.assign(label=everyone, fold=dealt), [*folds, _NO_FOLD]
    )
    features.upload_cuts(workspace, _cuts_in(cuts))
    named = model_use.named_concepts(workspace, "pediatric/cut")
    names = named["concept_name"].dropna().to_dict()
    cuts["name"] = [names.get(id_, f"Concept {id_}") for id_ in cuts["concept_id"]]

    logger.info("Building each child's features")
    sizes = children["site"].value_counts()
    sites = sorted(sizes.index[sizes >= site.settings.least_count]) if settings.use_site else []
    # One pass over the events serves every fold.
    packed = Layout(settings.definition, _cuts_in(cuts), sites)
    features.build_vectors(workspace, packed, training=True)
    modelled = np.flatnonzero(everyone >= 0)
    matrix = features.read_matrix(workspace, packed)[modelled]
    labels, fold = everyone[modelled], dealt[modelled]

    def narrowed(held_out: int) -> tuple[Layout, Sparse]:
        layout = replace(packed, cuts=_cuts_in(cuts[cuts["held_out"] == held_out]))
        return layout, matrix[:, pd.Index(packed.columns).get_indexer(pd.Index(layout.columns))]

    fitter = _Fitter(site, settings)
    scores = {model: np.empty((len(labels), len(classes))) for model in MODELS}
    for number in folds:
        logger.info("Fitting and validating", extra={"progress": (number, len(folds))})
        layout, inputs = narrowed(number)
        seen, unseen = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
        compared = fitter.compare(inputs[seen], labels[seen], inputs[unseen], layout)
        for model, found in compared.items():
            scores[model][unseen] = found

    logger.info("Fitting the final model")
    layout, inputs = narrowed(_NO_FOLD)
    chosen = fitter.search(inputs, labels)
    cuts["folds"] = cuts.groupby(["domain", "concept_id"])["held_out"].transform("size") - 1
    final = cuts[cuts["held_out"] == _NO_FOLD].drop(columns="held_out")
    drawn = model_choice.capped_sample(labels, _SHAP_CHILDREN, rng)
    share = np.bincount(labels) / np.bincount(labels[drawn]) / len(labels)
    return Training(
        fitter.fit(inputs, labels, layout.columns, chosen),
        layout,
        classes,
        chosen={"trees": chosen["trees"], **chosen["parameters"]},
        cuts=final,
        local_codes=model_use.local_codes(named[named.index.isin(final["concept_id"])]),
        labels=labels,
        fold=fold,
        held_out=scores,
        sample=inputs[drawn],
        sample_weights=share[labels[drawn]],
    )
