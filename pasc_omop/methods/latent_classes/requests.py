"""The four statistics that a site answers: what each request holds, and what comes back."""

import numpy as np

from pasc_omop.errors import InputError
from pasc_omop.methods.arrays import Floats
from pasc_omop.methods.latent_classes.arrays import triangle
from pasc_omop.methods.latent_classes.census import Census
from pasc_omop.methods.network import Arrays, Request

STATISTICS = ("totals", "gradient", "hessian", "summary")

MAX_CLASSES = 20
MAX_STARTS = 2_000
MAX_START_VALUES = 250_000  # starts times parameters, in one model
MAX_PARAMETERS = 2_220  # shared by the sites, in one model; their information takes under 20 MB
MAX_HESSIAN_VALUES = 500_000  # over all starts of one model
MAX_GROUPS = 20  # of items that may share a recording rate

_POSITIVE = {"shares", "scale", "barrier", "rate_cost"}


def most_starts(size: int) -> int:
    """Return how many starts a message has room for, given the model's shared parameters."""
    return min(MAX_STARTS, MAX_START_VALUES // size)


def most_hessians(size: int) -> int:
    """Return how many starts' Hessians a message has room for."""
    return MAX_HESSIAN_VALUES // triangle(size)


def search_request(
    census: Census, statistic: str, points: Floats, sizes: Floats, barrier: float, slack: Floats
) -> Request:
    """Ask for the sums at each start's point. The class sizes are a guess at the sites' shares."""
    sizes = sizes + 0.01 * census.patients / sizes.shape[1]
    arrays = {
        "parameters": points,
        "shares": sizes / sizes.sum(1, keepdims=True),
        "centre": census.centre,
        "scale": census.scale,
        "barrier": np.array([barrier]),
        "slack": slack,
        **census.recording,
    }
    return Request(census.cohort, statistic, arrays)


def answer_shapes(request: Request, questions: int, covariates: int) -> dict[str, tuple[int, ...]]:
    """Check a request, and return the name and shape of every array in its answer."""
    if request.statistic not in STATISTICS:
        raise InputError(
            f"The statistic {request.statistic!r} is not one of {STATISTICS}. Run the same "
            "version at the sites and at the coordinator."
        )
    if request.statistic == "totals":
        return {
            "patients": (1,),
            "sites": (1,),
            "independence": (1,),
            "yes": (questions,),
            "asked": (questions,),
            "covariate_sums": (covariates,),
            "covariate_scatter": (covariates, covariates),
        }
    starts, classes = check_arrays(request.statistic, request.arrays, questions, covariates)
    size = classes * (questions + covariates)
    if request.statistic == "summary":
        return {
            "log_likelihood": (1,),
            "entropy": (1,),
            "top_posterior": (1,),
            "information": (triangle(size),),
            "shares": (2 * classes,),
            "share_gradient": (2 * classes, size),
            "share_covariance": (2 * classes, 2 * classes),
            **({"rates": (1,)} if "rate_terms" in request.arrays else {}),
        }
    return {
        "log_likelihood": (starts,),
        "log_shares": (starts,),
        "class_sizes": (starts, classes),
        "asked": (starts, classes, questions),
        "gradient": (starts, classes, questions + covariates),
        **({"hessian": (starts, triangle(size))} if request.statistic == "hessian" else {}),
    }


def check_arrays(kind: str, arrays: Arrays, questions: int, covariates: int) -> tuple[int, int]:
    """Check a request's or a model's arrays, and return their numbers of starts and classes."""
    starts, classes = (1, 1, *np.shape(arrays.get("shares", ())))[-2:]
    width = questions + covariates
    searching = kind in ("gradient", "hessian")
    leading = (starts, classes) if searching else (classes,)
    terms = (*np.shape(arrays.get("rate_terms", ())), 0)[0]
    expected = {
        "parameters": (*leading, width),
        "shares": leading,
        "centre": (covariates,),
        "scale": (covariates,),
        **({"barrier": (1,), "slack": (starts,)} if searching else {}),
        **({"free": (classes, width)} if kind == "summary" else {}),
        **({"rate_terms": (terms, questions), "rate_cost": (1,)} if terms else {}),
        **({"prevalence": (questions,)} if terms and classes == 1 else {}),
    }
    if {name: np.shape(values) for name, values in arrays.items()} != expected:
        raise InputError(
            f"The {kind} was not made for this site's {questions} item probabilities and "
            f"{covariates} covariates. Give the sites and the coordinator the same ones."
        )
    if not (
        1 <= classes <= MAX_CLASSES
        and 1 <= starts <= most_starts(classes * width)
        and classes * width <= MAX_PARAMETERS
        and (kind != "hessian" or starts <= most_hessians(classes * width))
        and all(np.isfinite(values).all() for values in arrays.values())
        and all((arrays[name] > 0).all() for name in _POSITIVE & set(arrays))
        and (np.abs(arrays.get("prevalence", 0) - 0.5) <= 0.5).all()
        and terms <= questions + MAX_GROUPS
        and (not terms or np.isin(arrays["rate_terms"], (0, 1)).all())
    ):
        raise InputError(
            f"The {kind} is too large or holds impossible numbers. Have the coordinator make it "
            "again."
        )
    return starts, classes
