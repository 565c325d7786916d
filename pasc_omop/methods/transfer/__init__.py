"""A hospital's own causal effect, borrowing from other hospitals (Latent-TL, Wu et al. 2024)."""

from pasc_omop.methods.evaluation import Interval
from pasc_omop.methods.transfer.borrowing import network_mean, typical_effect
from pasc_omop.methods.transfer.cells import Cells
from pasc_omop.methods.transfer.coordinator import (
    Totals,
    TransferResult,
    combine_classes,
    coordinate,
)
from pasc_omop.methods.transfer.plan import (
    OPEN_SLOTS,
    STATISTICS,
    Status,
    TransferPlan,
    answer_shapes,
)
from pasc_omop.methods.transfer.pooled import (
    Effect,
    TransferEffect,
    estimate_effects,
    transfer_effect,
)
from pasc_omop.methods.transfer.published import PublishedEffect, PublishedFit, published_effect
from pasc_omop.methods.transfer.site import Diagnostics, LocalSites, TransferSite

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
    "network_mean",
    "published_effect",
    "transfer_effect",
    "typical_effect",
]
