"""A hospital's own causal effect, borrowing from other hospitals (Latent-TL, Wu et al. 2024)."""

from pasc_omop.methods.evaluation import Interval
from pasc_omop.methods.transfer.cells import Cells
from pasc_omop.methods.transfer.coordinator import coordinate
from pasc_omop.methods.transfer.gaps import Status
from pasc_omop.methods.transfer.plan import TransferPlan
from pasc_omop.methods.transfer.pooled import estimate_effects, transfer_effect
from pasc_omop.methods.transfer.published import PublishedEffect, PublishedFit, published_effect
from pasc_omop.methods.transfer.requests import OPEN_SLOTS, STATISTICS, answer_shapes
from pasc_omop.methods.transfer.results import (
    Diagnostics,
    Effect,
    Totals,
    TransferEffect,
    TransferResult,
)
from pasc_omop.methods.transfer.site import LocalSites, TransferSite
from pasc_omop.methods.transfer.tables import combine_classes

__all__ = [
    "OPEN_SLOTS",
    "STATISTICS",
    "Cells",
    "Diagnostics",
    "Effect",
    "Interval",
    "LocalSites",
    "PublishedEffect",
    "PublishedFit",
    "Status",
    "Totals",
    "TransferEffect",
    "TransferPlan",
    "TransferResult",
    "TransferSite",
    "answer_shapes",
    "combine_classes",
    "coordinate",
    "estimate_effects",
    "published_effect",
    "transfer_effect",
]
