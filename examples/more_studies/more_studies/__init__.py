"""Two small studies that plug into pasc_omop. Every command reads this file: keep it light."""

from pathlib import Path

from pasc_omop import Study

SQL = Path(__file__).with_name("sql")

ASTHMA = Study(
    name="asthma",
    kind="phenotype",
    question="Who probably has asthma?",
    settings="more_studies.asthma:AsthmaSettings",
    code="more_studies.asthma:Asthma",
    templates=SQL,
)
REINFECTION = Study(
    name="reinfection",
    kind="multisite",
    question="How many of the infected are infected again?",
    settings="more_studies.reinfection:ReinfectionSettings",
    code="more_studies.reinfection:STUDY",
    templates=SQL,
)
