"""Whether a site's records are full enough of a model's features for its scores to hold."""

from dataclasses import dataclass

from pasc_omop.errors import InputError

#: A share among fewer people than this is too noisy to act on.
ENOUGH_PEOPLE = 100
#: Below this part of the training site's share, readers are cautioned.
_SPARSE = 0.6


@dataclass(frozen=True)
class Coverage:
    people: int
    #: The share of the vectors that have any of the model's concepts.
    filled_share: float

    def cautions(self, trained_share: float, least_part: float, study: str) -> list[str]:
        """Compare with the training site, and refuse under `least_part` of its share."""
        if self.people < ENOUGH_PEOPLE or self.filled_share >= _SPARSE * trained_share:
            return []
        comparison = (
            f"The model's concepts are found here less than {_SPARSE:.0%} as often as at the "
            f"training site, where {trained_share:.0%} of what was scored had one, so scores are "
            "too low. Check that events are mapped to standard concepts, and that "
            "concept_ancestor is loaded."
        )
        if self.filled_share < least_part * trained_share:
            raise InputError(f"{comparison} To score all the same, lower {study}.min_coverage.")
        return [comparison]
