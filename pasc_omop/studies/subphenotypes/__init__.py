"""Jing et al. (2024): dMLCA."""

from pasc_omop.registry import Study

STUDY = Study(
    name="subphenotypes",
    kind="multisite",
    question="What kinds of MIS-C are there?",
    settings=f"{__name__}.settings:SubphenotypeSettings",
    code=f"{__name__}.study:STUDY",
    place=3,
)
