"""The estimates, calibrated by the negative controls, as released tables."""

import numpy as np
import pandas as pd

from pasc_omop.disclosure import Declaration, Gate, Released
from pasc_omop.methods.calibration import fit_null
from pasc_omop.methods.transfer import TransferResult
from pasc_omop.studies.demand.design import Design

_CELL = ("site", "class_id", "outcome")
_DIFFERENCE = ("risk_difference", "lower", "upper")
_RATIO = ("risk_ratio", "ratio_lower", "ratio_upper", "log_rr", "se_log_rr")
_CALIBRATED = ("calibrated_ratio", "calibrated_lower", "calibrated_upper", "calibrated_p")


def _estimates(name: str, labels: tuple[str, ...], *statistics: str) -> Declaration:
    """Declare estimates that rest on `people`, the children of their site and class."""
    return Declaration(
        name, labels, ("people",), dict.fromkeys(statistics, ("people",)), decimals=6
    )


_EFFECTS = _estimates(
    "effects",
    (*_CELL, "estimator", "negative_control", "gap"),
    *(*_DIFFERENCE, *_RATIO, *_CALIBRATED, "risk_unexposed", "risk_exposed"),
)
_SOURCES = _estimates("sources", (*_CELL, "source", "stage", "gap"), *_DIFFERENCE)
_WEIGHTS = _estimates("weights", (*_CELL, "source", "gap"), "weight")
_NULLS = _estimates("calibration", ("site", "estimator", "gap"), "bias_mean", "bias_sd")


def release(gate: Gate, design: Design, found: TransferResult, shares: Released) -> list[Released]:
    sizes = shares.frame.rename(columns={"people": "at_site", "in_class": "people"})

    def released(declaration: Declaration, frame: pd.DataFrame) -> Released:
        sized = frame.merge(sizes[["site", "class_id", "people"]], "left", ["site", "class_id"])
        return gate.release(declaration, sized[declaration.columns])

    effects = found.effects.assign(
        negative_control=~found.effects["outcome"].isin(design.of_interest)
    )
    # Half an event stands in where an arm has none, which makes a ratio that means nothing.
    empty_arm = effects["no_events_in_arm"].astype(bool) & effects["risk_difference"].notna()
    effects.loc[empty_arm, list(_RATIO)] = np.nan
    effects.loc[empty_arm, "gap"] = "no ratio: an arm has next to no events"
    effects, nulls = _calibrated(effects)
    nulls["people"] = nulls["site"].map(sizes.groupby("site")["at_site"].first())
    return [
        released(_EFFECTS, effects),
        released(_SOURCES, found.sources),
        released(_WEIGHTS, found.weights),
        gate.release(_NULLS, nulls),
    ]


def _calibrated(effects: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Calibrate each site's ratios by its own controls, of all classes together (Figure 8)."""
    parts, nulls = [], []
    for (site, estimator), rows in effects.groupby(["site", "estimator"], sort=False):
        controls = rows[rows["negative_control"] & ~rows["borderline"]]
        null = fit_null(controls["log_rr"], controls["se_log_rr"])
        limits = np.log(rows["ratio_lower"]), np.log(rows["ratio_upper"])
        found = null.calibrate(rows["log_rr"], rows["se_log_rr"], limits=limits).set_axis(
            rows.index
        )
        ratios = np.exp(found[["log_rr", "log_lower", "log_upper"]].to_numpy())
        parts.append(
            pd.DataFrame(np.column_stack([ratios, found["p_value"]]), rows.index, list(_CALIBRATED))
        )
        gap = "too few negative controls with events" if null.gap else ""
        nulls.append((site, estimator, gap, null.mean, null.sd))
    columns = [*_NULLS.labels, *_NULLS.statistics]
    return effects.join(pd.concat(parts)), pd.DataFrame(nulls, columns=columns)
