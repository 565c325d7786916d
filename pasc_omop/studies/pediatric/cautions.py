"""What a reader should know about a model and a site before trusting the scores."""

from pasc_omop.studies.pediatric.features import FAMILIES
from pasc_omop.studies.pediatric.model import PediatricManifest
from pasc_omop.studies.pediatric.settings import DIAGNOSES, DOMAINS

#: A share among fewer children than this is too noisy to act on.
_ENOUGH_CHILDREN = 100
#: Below this part of the training site's share of children with a cut, readers are cautioned.
_SPARSE = 0.6


def of_model(manifest: PediatricManifest) -> list[str]:
    found = [
        f"The training site had too few children with {label} to model it. They were left out of "
        f"training, and p_{name} is 0 for everyone, which does not rule it out."
        for name, label in DIAGNOSES.items()
        if name not in manifest.classes
    ]
    if not manifest.cuts:
        found.append(
            "The scan found no significant cut, so the model has only counts of care and "
            "demographics. It measures how much care a child had, not for what."
        )
    if manifest.index_rule == "paper":
        found.append(
            "The model was trained with the paper's index dates, which give the label away. Its "
            "accuracy is overstated, and its scores are not fit for finding undiagnosed children."
        )
    return found


def of_site(
    manifest: PediatricManifest, domains: set[str], children: int, filled_share: float
) -> list[str]:
    """`domains` are those with any event here."""
    found = [
        f"No child has any mapped {FAMILIES[domain].lower()} near their index date, so that "
        "domain adds nothing to the scores."
        for domain in DOMAINS
        if domain not in domains
    ]
    if children >= _ENOUGH_CHILDREN and filled_share < _SPARSE * manifest.filled_share:
        found.append(
            f"Children here have one of the model's cuts less than {_SPARSE:.0%} as often as at "
            "the training site, so scores are too low. Check that events are mapped to standard "
            "concepts, and that concept_ancestor is loaded."
        )
    return found
