"""The pediatric model: what another site needs in order to build its features and score them."""

from typing import ClassVar, Literal

from pydantic import Field

from pasc_omop.phenotyping.model_folder import Manifest
from pasc_omop.studies.pediatric.features import ChildLayout, Cut
from pasc_omop.studies.pediatric.settings import DIAGNOSES, Definition, Diagnosis


class PediatricManifest(Manifest):
    study: ClassVar[str] = "pediatric"
    formerly: ClassVar[dict[str, object]] = {"use_test_count": True}
    #: The booster's classes in order, "none" first. One that had too few children is absent.
    classes: list[Diagnosis] = Field(min_length=2, max_length=3)
    definition: Definition
    index_rule: Literal["first_test", "paper"]
    cuts: list[Cut]
    sites: list[str]

    @property
    def layout(self) -> ChildLayout:
        return ChildLayout(self.cuts, self.definition, self.sites)

    @property
    def cautions(self) -> list[str]:
        found = [
            f"The training site had too few children with {label} to model it. They were left out "
            f"of training, and p_{name} is 0 for everyone, which does not rule it out."
            for name, label in DIAGNOSES.items()
            if name not in self.classes
        ]
        if not self.cuts:
            found.append(
                "The scan found no significant cut, so the model has only counts of care and "
                "demographics. It measures how much care a child had, not for what."
            )
        if self.index_rule == "paper":
            found.append(
                "The model was trained with the paper's index dates, which give the label away. "
                "Its accuracy is overstated, and its scores are not fit for finding undiagnosed "
                "children."
            )
        return found
