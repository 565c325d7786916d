"""Fitting the model, and scoring each child with a scan, a search and a fit that never saw them."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from numpy.typing import NDArray

from pasc_omop.clinical.site import Site
from pasc_omop.methods import model_choice
from pasc_omop.methods.arrays import Integers
from pasc_omop.methods.boosting import NO_FOLD, Sparse, class_probabilities, fit_booster
from pasc_omop.methods.threads import side_by_side
from pasc_omop.studies import model_use
from pasc_omop.studies.pediatric import features
from pasc_omop.studies.pediatric.features import Cut, Layout
from pasc_omop.studies.pediatric.selection import Tree, build_hierarchies
from pasc_omop.studies.pediatric.settings import DOMAINS, Diagnosis, Domain, PediatricSettings

logger = logging.getLogger(__name__)

MODELS = {
    "xgboost": "XGBoost",
    "random_forest": "Random forest",
    "logistic": "Penalised logistic regression",
    "counts_only": "Counts of care alone",
}
#: Exact SHAP values are dear, and their means settle long before this many children of a class.
_SHAP_CHILDREN = 2000


@dataclass(frozen=True)
class Training:
    #: By the fold that each was fitted without. NO_FOLD's are the final model's.
    boosters: dict[int, xgboost.Booster]
    layouts: dict[int, Layout]
    #: That of pediatric/vector, which has the cuts of them all.
    packed: Layout
    classes: list[Diagnosis]
    #: What the final search chose.
    chosen: dict[str, Any]
    #: The final model's cuts, with their scan results and the number of `folds` that had them.
    cuts: pd.DataFrame
    #: VOCABULARY:CODE of each local id among the cuts of `packed`.
    local_codes: dict[int, str]
    #: Patient-level, so it stays at the site: each child's position in `classes`, their fold,
    #: and each of MODELS' held-out probabilities for them, shaped (children, classes).
    labels: Integers
    fold: Integers
    held_out: dict[str, NDArray[np.float64]]
    #: The final model's inputs for a sample of each class, and the share that each row stands for.
    sample: Sparse
    sample_weights: NDArray[np.float64]


def _select_cuts(
    site: Site, settings: PediatricSettings, children: pd.DataFrame, folds: list[int]
) -> pd.DataFrame:
    """Return the cuts chosen with each fold `held_out`. `children` has `label` -1 if set aside."""
    label, fold = children["label"].to_numpy(), children["fold"].to_numpy()
    followed = children["followed"].to_numpy(bool)

    def scan(domain: Domain) -> pd.DataFrame:
        tree = Tree.read(site, settings, domain, len(children))
        found = side_by_side(
            lambda held_out: tree.select(label > 0, followed, (label >= 0) & (fold != held_out)),
            folds,
            f"Scanning the {domain}s",
        )
        return pd.concat(cuts.assign(domain=domain, held_out=n) for n, cuts in found.items())

    build_hierarchies(site.workspace)
    return pd.concat(map(scan, DOMAINS), ignore_index=True)


def _cuts_in(rows: pd.DataFrame) -> list[Cut]:
    columns = rows.reindex(columns=["domain", "concept_id", "name"], fill_value="")
    return sorted({Cut(d, int(id_), name) for d, id_, name in columns.itertuples(index=False)})


@dataclass(frozen=True)
class _Folds:
    """The children who are trained on. Each method learns from those outside the fold given."""

    site: Site
    settings: PediatricSettings
    packed: Layout
    matrix: Sparse
    labels: Integers
    fold: Integers
    #: The inputs that the scan chose with each fold held out.
    layouts: dict[int, Layout]

    def inputs(self, rows: Integers, held_out: int) -> Sparse:
        return self.matrix[rows][:, self.packed.positions(self.layouts[held_out])]

    def _seen(self, held_out: int) -> Integers:
        return np.flatnonzero(self.fold != held_out)

    def unseen(self, held_out: int) -> Integers:
        return np.flatnonzero(self.fold == held_out)

    def _sample(self, held_out: int) -> Integers:
        seen, rng = self._seen(held_out), np.random.default_rng(self.site.settings.seed)
        most = self.settings.sample_per_class
        return seen[model_choice.capped_sample(self.labels[seen], most, rng)]

    def search(self, held_out: int) -> dict[str, Any]:
        """Return the options of `fit_booster`, with the grid's best trees and parameters."""
        drawn, grid, own = self._sample(held_out), self.settings.grid, self.site.settings
        fixed = {"least_count": own.least_count, "seed": own.seed}
        trees, parameters = model_choice.search_grid(
            self.inputs(drawn, held_out),
            self.labels[drawn],
            trees=grid.trees,
            # Left to itself XGBoost would store the exact share of each class in the model.
            grid={**grid.model_dump(exclude={"trees"}), "base_score": (0.5,)},
            folds=self.settings.search_folds,
            **fixed,
        )
        return {"trees": trees, "parameters": parameters, **fixed}

    def fit(self, options: dict[int, dict[str, Any]], held_out: int) -> xgboost.Booster:
        seen, names = self._seen(held_out), self.layouts[held_out].columns
        inputs = self.inputs(seen, held_out)
        return fit_booster(inputs, self.labels[seen], names, **options[held_out])

    def baselines(
        self, options: dict[int, dict[str, Any]], held_out: int
    ) -> dict[str, NDArray[np.float64]]:
        """Return the other MODELS' probabilities for the children who are held out."""
        seen, drawn = self._seen(held_out), self._sample(held_out)
        inputs, labels = self.inputs(seen, held_out), self.labels[seen]
        unseen, layout = self.inputs(self.unseen(held_out), held_out), self.layouts[held_out]
        counts = np.flatnonzero(layout.inputs["family"] == "count")
        names = layout.inputs["feature"][counts].tolist()
        plain = fit_booster(inputs[:, counts], labels, names, **options[held_out])
        return {
            "random_forest": model_choice.forest_probabilities(
                self.inputs(drawn, held_out), self.labels[drawn], unseen, self.site.settings.seed
            ),
            "logistic": model_choice.logistic_probabilities(inputs, labels, unseen),
            "counts_only": class_probabilities(plain, unseen[:, counts]),
        }


def train(site: Site, settings: PediatricSettings, classes: list[Diagnosis]) -> Training:
    """Train on the children of `classes`, from pediatric/event and pediatric/visit_day."""
    workspace, rng = site.workspace, np.random.default_rng(site.settings.seed)
    children = workspace.fetch("pediatric/children")
    everyone = pd.Index(classes).get_indexer(pd.Index(children["diagnosis"]))
    numbers = [NO_FOLD, *range(settings.folds)]
    cuts = _select_cuts(site, settings, children.assign(label=everyone), numbers)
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
    labels, fold = everyone[modelled], children["fold"].to_numpy(np.int64)[modelled]

    layouts = {n: replace(packed, cuts=_cuts_in(cuts[cuts["held_out"] == n])) for n in numbers}
    folds = _Folds(site, settings, packed, matrix, labels, fold, layouts)

    options = side_by_side(folds.search, numbers, "Searching the grid")
    boosters = side_by_side(partial(folds.fit, options), numbers, "Fitting the models")
    # At a small site the hash can leave a fold empty.
    filled = np.unique(fold).tolist()
    baselines = side_by_side(partial(folds.baselines, options), filled, "Fitting baselines")
    held_out = {model: np.empty((len(labels), len(classes))) for model in MODELS}
    for number, others in baselines.items():
        unseen = folds.unseen(number)
        own = class_probabilities(boosters[number], folds.inputs(unseen, number))
        for model, found in {"xgboost": own, **others}.items():
            held_out[model][unseen] = found

    cuts["folds"] = cuts.groupby(["domain", "concept_id"])["held_out"].transform("size") - 1
    final = cuts[cuts["held_out"] == NO_FOLD].drop(columns="held_out")
    drawn = model_choice.capped_sample(labels, _SHAP_CHILDREN, rng)
    share = np.bincount(labels) / np.bincount(labels[drawn]) / len(labels)
    return Training(
        boosters,
        layouts,
        packed,
        classes,
        chosen={"trees": options[NO_FOLD]["trees"], **options[NO_FOLD]["parameters"]},
        cuts=final,
        local_codes=model_use.local_codes(named),
        labels=labels,
        fold=fold,
        held_out=held_out,
        sample=folds.inputs(drawn, NO_FOLD),
        sample_weights=share[labels[drawn]],
    )
