"""Wu et al. (2024): Latent-TL."""

from pasc_omop.registry import Study

STUDY = Study(
    name="demand",
    kind="multisite",
    question="How much more care do children need after infection?",
    settings=f"{__name__}.settings:DemandSettings",
    code=f"{__name__}.study:STUDY",
    functions={"demand_class": f"{__name__}.new_child:demand_class"},
    place=4,
)
