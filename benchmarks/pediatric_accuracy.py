"""The pediatric study against the simulator's truth: `python -m benchmarks.pediatric_accuracy`."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

import pasc_omop
from pasc_omop.methods.evaluation import auroc
from pasc_omop.studies.model_folder import load_model
from pasc_omop.studies.pediatric.model import PediatricManifest
from pasc_omop.synthetic.vocabulary import vocabulary
from tests.support import sites
from tests.support.pediatric import scores_with_truth, with_random_labels


def one_seed(folder, seed):
    first, second = pasc_omop.synth(folder, sites=2, persons=15_000, seed=seed)
    model = folder / "model"
    summary = pasc_omop.pediatric_train(first.db, model=model).summary
    figures = {name: summary[name] for name in summary if name.startswith(("people", "au"))}
    del figures["auroc_interval"]
    cuts = {cut.concept_id for cut in load_model(model, PediatricManifest).manifest.cuts}
    planted = {branch.concept_id for branch in vocabulary().branches if branch.illness}
    figures[f"planted branches found, of {len(planted)}"] = len(cuts & planted)
    figures["other cuts"] = len(cuts - planted)

    other = sites.install(second.db, folder)
    pasc_omop.pediatric_score(other.db, model=model)
    children = scores_with_truth(other, second).query("diagnosis == 'none'")
    for truth, column in (("pediatric_pasc", "p_pasc"), ("undiagnosed_mis_c", "p_misc")):
        ill, scores = children[truth].to_numpy(), children[column].to_numpy()
        figures[f"undiagnosed, AUROC of {column}"] = auroc(scores[ill], scores[~ill]).estimate
    ill = children["pediatric_pasc"] | children["undiagnosed_mis_c"]
    figures["undiagnosed, share truly ill"] = ill.mean()
    for threshold in (0.5, 0.2):
        flagged = children["p_pasc"] + children["p_misc"] >= threshold
        figures[f"undiagnosed, recall at {threshold}"] = flagged[ill].mean()
        figures[f"undiagnosed, precision at {threshold}"] = ill[flagged].mean()

    shuffled = with_random_labels(first.db, folder, seed)
    for rule in ("first_test", "paper"):
        settings = shuffled.settings(pediatric={"index_rule": rule})
        summary = pasc_omop.pediatric_train(shuffled.db, model=model, settings=settings).summary
        figures[f"random labels, AUROC with {rule}"] = summary["auroc"]
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    rows = []
    for seed in range(parser.parse_args().seeds):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(one_seed(Path(folder), seed))
    print(pd.DataFrame(rows).agg(["min", "max"]).T.round(3).to_string())


if __name__ == "__main__":
    main()
