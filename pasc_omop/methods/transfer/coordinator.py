"""The coordinator's part: two rounds, shared by all classes."""

import numpy as np

from pasc_omop.methods.network import Protocol, Request, together
from pasc_omop.methods.transfer.evidence import Evidence, read_evidence
from pasc_omop.methods.transfer.gaps import has_difference
from pasc_omop.methods.transfer.plan import TransferPlan
from pasc_omop.methods.transfer.requests import MODELS, RESIDUALS, layout
from pasc_omop.methods.transfer.results import TransferResult
from pasc_omop.methods.transfer.tables import tabulate


def coordinate(plan: TransferPlan) -> Protocol[TransferResult]:
    """Estimate every target's effect, for each class and outcome. Run it with `run_protocol`."""
    evidence = yield from together([_one_class(plan, cohort) for cohort in plan.cohorts])
    return tabulate(plan, evidence)


def _one_class(plan: TransferPlan, cohort: str) -> Protocol[Evidence]:
    sizes, targets = {"layout": layout(plan)}, plan.target_slots
    (models,) = yield [Request(cohort, MODELS, sizes)]
    status = np.rint(models["status"]).astype(int)
    # A site's weight is at least a half, so less means that no site sent a model. The zero
    # coefficients then predict a constant, which leaves plain inverse-propensity weighting.
    weight = np.maximum(models["coefficient_weight"], 0.5)
    arrays = {
        "coefficients": models["coefficient_sum"] / weight[:, None],
        "target_means": models["covariate_means"][targets],
        "target_present": has_difference(status[targets]).any(axis=1).astype(float),
    }
    (residuals,) = yield [Request(cohort, RESIDUALS, sizes | arrays)]
    return read_evidence(status, residuals, targets)
