"""How well predictions agree with labels, wherever either came from.

Predictions are a table with a row for each person: their `score`, whether they are a `case`, and
their `weight` if they stand for others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import astuple

import numpy as np
import pandas as pd

from pasc_omop.disclosure import Declaration, Gate, Released
from pasc_omop.methods.evaluation import Sample, Scores, aupr, auroc
from pasc_omop.reports.shares import with_share

GROUPS = ("labelled", "unlabelled")
OUTCOMES = (*GROUPS, "detected", "false_alarms")
AUROC = ("auroc", "auroc_lower", "auroc_upper")
SCORE_BINS = 20

#: Tables of predictions, each under the labels that tell it from the others.
Groups = dict[tuple[str, ...], pd.DataFrame]


def cases_and_controls(predictions: pd.DataFrame) -> tuple[Sample, Sample]:
    case = predictions["case"].to_numpy(bool)
    cases, controls = (
        Sample.of(rows["score"], rows.get("weight"))
        for rows in (predictions[case], predictions[~case])
    )
    return cases, controls


def _samples(
    groups: Groups, by: Sequence[str]
) -> Iterator[tuple[dict[str, object], tuple[Sample, Sample]]]:
    for key, predictions in groups.items():
        both = cases_and_controls(predictions)
        sizes = {name: round(sample.total) for name, sample in zip(GROUPS, both, strict=True)}
        yield {**dict(zip(by, key, strict=True)), **sizes}, both


def areas(groups: Groups, by: Sequence[str]) -> pd.DataFrame:
    """Return each group's GROUPS, `aupr` and AUROC. `by` names the parts of its key."""
    return pd.DataFrame(
        {**group, "aupr": aupr(*both), **dict(zip(AUROC, astuple(auroc(*both)), strict=True))}
        for group, both in _samples(groups, by)
    )


def outcomes(groups: Groups, by: Sequence[str], thresholds: Scores) -> pd.DataFrame:
    """Return each group's OUTCOMES at each threshold: its true and its false positives."""
    return pd.concat(
        pd.DataFrame(
            {
                **group,
                "threshold": thresholds,
                "detected": cases.at_or_above(thresholds).round(),
                "false_alarms": controls.at_or_above(thresholds).round(),
            }
        )
        for group, (cases, controls) in _samples(groups, by)
    )


def with_rates(counts: Released) -> Released:
    """Add the sensitivity (recall), false positive rate (false_alarm_rate) and PPV (precision)."""
    counts = counts.derive(flagged=lambda table: table["detected"] + table["false_alarms"])
    counts = with_share(counts, "recall", "detected", "labelled")
    counts = with_share(counts, "false_alarm_rate", "false_alarms", "unlabelled")
    return with_share(counts, "precision", "detected", "flagged")


def score_distribution(gate: Gate, counts: pd.DataFrame) -> Released:
    """Release a histogram of scores: a row for each of SCORE_BINS that holds anyone, from 0."""
    declared = Declaration("score_distribution", ("score_from", "score_to"), tuple(counts.columns))
    edges, every_bin = np.arange(SCORE_BINS + 1) / SCORE_BINS, counts.reindex(range(SCORE_BINS))
    return gate.release(
        declared, every_bin.fillna(0).assign(score_from=edges[:-1], score_to=edges[1:])
    )
