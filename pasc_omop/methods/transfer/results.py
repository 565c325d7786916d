"""What the transfer estimator returns. A missing number is NaN, and a `gap` beside it says why."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from pasc_omop.methods.evaluation import Interval
from pasc_omop.methods.transfer.evidence import Evidence


@dataclass(frozen=True, eq=False)
class TransferResult:
    """Tidy frames, in which `site` is the target.

    `effects` has a row for each site, class_id, outcome and estimator (`target_only`,
    `transfer`). For the plan's detailed outcomes, `sources` has one for each source and stage
    (`raw`, `standardised`, `cumulative`), and `weights` one for each source. In both the target
    is listed as a source too. `network` has one for each class_id and detailed outcome.
    """

    effects: pd.DataFrame
    sources: pd.DataFrame
    weights: pd.DataFrame
    network: pd.DataFrame
    #: What the frames were made from, shaped (views, classes, outcomes, sites).
    evidence: Evidence


@dataclass(frozen=True, eq=False)
class Totals:
    """The detailed outcomes' `effects` and `network`, for all classes together."""

    effects: pd.DataFrame
    network: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """`balance` has a row for each site, class and design column; `overlap` one for each arm."""

    balance: pd.DataFrame
    overlap: pd.DataFrame

    @staticmethod
    def joined(parts: Sequence["Diagnostics"]) -> "Diagnostics":
        """Stack several sites' diagnostics."""
        return Diagnostics(
            pd.concat([part.balance for part in parts], ignore_index=True),
            pd.concat([part.overlap for part in parts], ignore_index=True),
        )


@dataclass(frozen=True)
class Effect:
    """The effect of exposure on the target's patients, and their risk if none or all had it."""

    risk_difference: Interval
    risk_ratio: Interval
    se_log_rr: float
    risk_unexposed: float
    risk_exposed: float
    gap: str


@dataclass(frozen=True, eq=False)
class TransferEffect:
    """One target's effect with and without borrowing, and the frames of `TransferResult`."""

    transfer: Effect
    target_only: Effect
    sources: pd.DataFrame
    weights: pd.DataFrame
    diagnostics: Diagnostics
