"""Which ratios are shown, and their calibration by each site's own negative controls (Figure 8)."""

import numpy as np
import pandas as pd

from pasc_omop.methods.calibration import PooledBias, fit_null, pool_controls

RATIO = ("risk_ratio", "ratio_lower", "ratio_upper", "log_rr", "se_log_rr")
CALIBRATED = ("calibrated_ratio", "calibrated_lower", "calibrated_upper", "calibrated_p")
#: Of a log ratio. A smaller bias is not worth a warning, however certain it is.
_NOTABLE_BIAS = 0.15
_CALIBRATED_TOGETHER = ["site", "estimator"]

#: By site and estimator.
Biases = dict[tuple[object, ...], PooledBias]


def find_biases(controls: pd.DataFrame, method: str) -> Biases:
    """Estimate each site's bias from its controls' effects in all classes, of `people` each."""
    biases: Biases = {}
    usable = controls[~controls["borderline"]].dropna(subset=["risk_difference", "people"])
    for site, estimator in controls[_CALIBRATED_TOGETHER].drop_duplicates().to_numpy():
        here = usable[usable["site"] == site]
        # Borrowing favours precise estimates, which for rare outcomes are the low ones. Summed
        # over all controls that would show as a bias, so a site's own risks serve both estimators.
        biases[site, estimator] = (
            _pooled(here[here["estimator"] == "target_only"])
            if method == "pooled"
            else _empirical(here[here["estimator"] == estimator])
        )
    return biases


def _pooled(rows: pd.DataFrame) -> PooledBias:
    people = rows["people"].astype(float)
    events = {
        "exposed": people * rows["risk_exposed"],
        "unexposed": people * rows["risk_unexposed"],
        "variance": (people * rows["own_se"]) ** 2,
    }
    sums = pd.DataFrame(events).groupby(rows["outcome"]).sum()
    return pool_controls(sums["exposed"], sums["unexposed"], np.sqrt(sums["variance"]))


def _empirical(rows: pd.DataFrame) -> PooledBias:
    rows = rows[~rows["no_events_in_arm"]]
    return PooledBias(fit_null(rows["log_rr"], rows["se_log_rr"]))


def bias_table(biases: Biases) -> pd.DataFrame:
    too_few = "too few negative controls with events"
    return pd.DataFrame(
        {
            "site": site,
            "estimator": estimator,
            "gap": too_few if bias.null.gap else "",
            "bias_mean": bias.null.mean,
            "bias_sd": bias.null.sd,
            "bias_lower": bias.lower,
            "bias_upper": bias.upper,
        }
        for (site, estimator), bias in biases.items()
    )


def is_biased(table: pd.DataFrame) -> "pd.Series[bool]":
    """Say which rows of a `bias_table` call for a warning. The paper's null has no limits."""
    mean, lower, upper = (table[f"bias_{n}"].astype(float) for n in ("mean", "lower", "upper"))
    return (mean.abs() > _NOTABLE_BIAS) & ~((lower < 0) & (upper > 0))


def withhold_rare(effects: pd.DataFrame, least_expected_events: float) -> pd.DataFrame:
    """Empty the ratios that rest on a few events, and say why in `gap`."""
    effects, estimated = effects.copy(), effects["risk_difference"].notna()
    for withheld, reason in (
        (effects["no_events_in_arm"], "an arm has next to no events"),
        # The logarithm of a few events, perturbed or not, is biased.
        (effects["expected_events"] < least_expected_events, "too few events are expected"),
    ):
        effects.loc[withheld & estimated, list(RATIO)] = np.nan
        effects.loc[withheld & estimated, "gap"] = f"no ratio: {reason}"
    return effects


def calibrate(effects: pd.DataFrame, biases: Biases) -> pd.DataFrame:
    parts = []
    for key, rows in effects.groupby(_CALIBRATED_TOGETHER, sort=False):
        limits = np.log(rows["ratio_lower"]), np.log(rows["ratio_upper"])
        found = biases[key].null.calibrate(rows["log_rr"], rows["se_log_rr"], limits=limits)
        ratios = np.exp(found[["log_rr", "log_lower", "log_upper"]].to_numpy())
        values = np.column_stack([ratios, found["p_value"]])
        parts.append(pd.DataFrame(values, rows.index, list(CALIBRATED)))
    return effects.join(pd.concat(parts))
