"""Invented hierarchies in four domains, in which an illness raises a branch and no single code."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pasc_omop.methods.arrays import Integers

#: For each CDM domain, the branches that each illness raises.
PLANTED: dict[str, dict[str, tuple[str, ...]]] = {
    "Condition": {
        "pasc": ("Exertion intolerance", "Orthostatic symptom"),
        "misc": ("Coronary artery finding",),
    },
    "Measurement": {"pasc": ("Fatigue work-up",), "misc": ("Inflammation panel",)},
    "Procedure": {"pasc": ("Lung function study",), "misc": ("Heart imaging",)},
    "Drug": {"pasc": ("Inhaled treatment",), "misc": ("Antiplatelet treatment",)},
}
#: So many codes share a branch's signal that each alone is too rare to show it.
_LEAVES = 200
_BRANCHES = 12
#: The levels above the branches, which puts them at 5: the shallowest that the paper keeps.
_TRUNK = (1, 2, 2, 3)


@dataclass(frozen=True)
class Branch:
    domain: str
    #: "pasc", "misc", or "" for a branch that no illness raises.
    illness: str
    concept_id: int
    leaves: Integers


def add_branches(add: Callable[..., int]) -> list[Branch]:
    """Add the hierarchies through `Vocabulary.add`. Every third branch has two parents."""
    branches = []
    for domain, raised in PLANTED.items():
        above: list[int] = []
        for level, width in enumerate(_TRUNK, start=1):
            above = [
                add(f"{domain} group {level}.{n + 1}", above[n % 2 :][:1] or above, domain=domain)
                for n in range(width)
            ]
        named = [(name, illness) for illness, names in raised.items() for name in names]
        named += [(f"Childhood {domain.lower()} {n}", "") for n in range(len(named), _BRANCHES)]
        for n, (name, illness) in enumerate(named):
            parents = [above[n % len(above)], *([above[1]] if n % 3 == 0 else [])]
            node = add(name, parents, domain=domain)
            leaves = [add(f"{name}, code {k + 1}", [node], domain=domain) for k in range(_LEAVES)]
            branches.append(Branch(domain, illness, node, np.array(leaves)))
    return branches
