"""`check`: is this CDM ready, study by study, and if not, what to do. It publishes nothing."""

import logging
from dataclasses import dataclass, field

from pasc_omop.clinical.cohorts import Cohort
from pasc_omop.clinical.inspection import Inspection, inspect
from pasc_omop.clinical.site import Site, open_site
from pasc_omop.database.engines import Address
from pasc_omop.errors import InputError
from pasc_omop.jobs.cohorts import build
from pasc_omop.jobs.settings import Settings
from pasc_omop.registry import studies

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Check:
    """Everything in it is exact, and meant for the site's own staff."""

    #: What stops every study.
    problems: list[str]
    #: Missing if a problem kept the data from being read.
    inspection: Inspection | None = None
    cohorts: dict[str, Cohort] = field(default_factory=dict)
    #: For each command of each study, why its data does not let it run, or None.
    obstacles: dict[str, str | None] = field(default_factory=dict)

    def can_run(self, command: str) -> bool:
        if self.obstacles and command not in self.obstacles:
            raise InputError(
                f"There is no command {command!r}. Name one of {', '.join(self.obstacles)}."
            )
        return not self.problems and self.obstacles[command] is None

    @property
    def ready(self) -> bool:
        """Whether any study can run."""
        return any(map(self.can_run, self.obstacles))


def check(db: Address, *, settings: Settings | None = None) -> Check:
    """Find every problem at once, what each concept set matches, and which studies can run."""
    settings = settings or Settings()
    with open_site(db, settings) as site:
        problems = site.workspace.problems
        if "person" in site.workspace.cdm.absent:
            return Check(problems)
        try:
            return _check_data(site, settings, problems)
        except InputError as error:
            return Check([*problems, str(error)])


def _check_data(site: Site, settings: Settings, problems: list[str]) -> Check:
    site.build()
    logger.info("Counting matches and irregular data")
    inspection = inspect(site)
    cohorts: dict[str, Cohort] = {}
    obstacles: dict[str, str | None] = {}
    for study in studies():
        built, further = build(study, site, settings)
        cohorts |= {cohort.name: cohort for cohort in built}
        empty = next(filter(None, (cohort.obstacle for cohort in built)), None)
        obstacles |= {command: empty or obstacle() for command, obstacle in further.items()}
    return Check(problems, inspection, cohorts, obstacles)
