"""A hospital and the coordinator in a study behind a folder, each moved on a step at a time."""

import io
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow.parquet
from pydantic import ValidationError

from pasc_omop.analyses.plan import Plan, SiteMetadata
from pasc_omop.analyses.study import Findings, SitePart, coordinators_gate, network_report
from pasc_omop.clinical.cohorts import stage_cohorts
from pasc_omop.database.engines import Address, in_memory
from pasc_omop.database.settings import DatabaseSettings
from pasc_omop.database.workspace import Workspace
from pasc_omop.errors import InputError
from pasc_omop.federation.folder import SITES_FOR_MASKS, Folder, Roster, StoppedError
from pasc_omop.federation.leader import Leader
from pasc_omop.federation.member import Member
from pasc_omop.files import writable_folder, write_whole
from pasc_omop.jobs.plans import load_study, take_extract
from pasc_omop.jobs.runs import publishing
from pasc_omop.jobs.settings import Settings
from pasc_omop.methods.network import Arrays, Request
from pasc_omop.methods.threads import small_matrices
from pasc_omop.reports.output import Report

logger = logging.getLogger(__name__)

_RUN = b"run_id"
#: The file in a site's state that says that it has published its patients' classes.
FINISHED = "finished"


class _Participant:
    def __init__(self, folder: Folder) -> None:
        self.folder, self.run_id = folder, folder.plan.digest[:12]
        with self._valid(folder.plan.path):
            self.plan = Plan.model_validate(folder.plan.header.body.get("plan"))
            self.study = load_study(self.plan.study)
        if list(self.plan.sites) != folder.sites:
            raise InputError(f"{folder.plan.path} has two lists of sites. Start the study again.")
        self.design = self.study.design(self.plan)

    @staticmethod
    @contextmanager
    def _valid(path: Path) -> Iterator[None]:
        try:
            yield
        except (ValidationError, KeyError):
            raise InputError(
                f"{path} is not as pasc-omop writes it. Start the study again."
            ) from None

    def _metadata(self, roster: Roster) -> list[SiteMetadata]:
        metadata = []
        for site, about in roster.each("card").items():
            with self._valid(self.folder.joining_path(site)):
                metadata.append(SiteMetadata.model_validate(about))
        if self._unmasked(metadata)[:1] == list(metadata[0].attrition)[:1]:
            raise StoppedError(
                f"Fewer than {SITES_FOR_MASKS} sites have enough patients, so secure aggregation "
                "would not hide their sums. Start a new study with more sites, or with --open-sums."
            )
        return metadata

    def _unmasked(self, metadata: list[SiteMetadata]) -> list[str]:
        """Return the cohorts that too few sites have for one's sums to hide behind the others'."""
        return [
            cohort
            for cohort in metadata[0].attrition
            if sum(about.has_enough(cohort) for about in metadata) < SITES_FOR_MASKS
            and not self.folder.open_sums
        ]


class Coordinator(_Participant):
    def __init__(self, folder: Folder, keys: Path, out: Path) -> None:
        super().__init__(folder)
        self._keys = folder.coordinators_keys(keys)
        self._out = writable_folder(out)
        self._leader: Leader[Findings] | None = None

    @small_matrices()
    def step(self) -> int | None:
        """Return the open round, 0 before the first, or None once the report is written."""
        if self._leader is None:
            if self.folder.yet_to_join():
                return 0
            roster = self.folder.roster()
            self._registered = self._metadata(roster)
            protocol = self.study.coordinate(
                self.design, coordinators_gate(self.plan, self._registered)
            )
            self._leader = Leader(self.folder, self._keys, roster, protocol)
        if (findings := self._leader.advance()) is None:
            return self._leader.round
        logger.info("Writing the report")
        files = network_report(
            self.study, self.plan, self._registered, findings, self._leader.round, self.run_id
        ).render()
        for place in (self._out, writable_folder(self.folder.report)):
            Report.write(place, files)
        self._leader.announce(findings.model)
        return None


class Hospital(_Participant):
    """Its database is open only to take the extract and, at the end, to publish the classes."""

    def __init__(
        self, folder: Folder, name: str, db: Address, state: Path, settings: Settings, approve: bool
    ) -> None:
        super().__init__(folder)
        if settings.site_column:
            raise InputError("A site of a network is one hospital. Remove site_column.")
        self.study.check_site(self.plan, getattr(settings, self.study.name))
        self._member, self._db, self._settings = Member(folder, name, state), db, settings
        self._extract, self._done = state / "extract.parquet", state / FINISHED
        self._stack = ExitStack()
        self._part: SitePart[Any] | None = None
        if not self._member.approved:
            if not approve:
                self._member.note_review()
                raise InputError(
                    f"{self._description()}\nTo take part, run this again with --approve."
                )
            self._member.approve()

    @small_matrices()
    def step(self) -> int | None:
        """Return the open round, 0 before the first, or None once the classes are published."""
        with self._member.turn():
            try:
                if not self._done.exists() and (number := self._take_part()) is not None:
                    return number
            except StoppedError:
                self._extract.unlink(missing_ok=True)
                raise
            self._extract.unlink(missing_ok=True)
        return None

    def _take_part(self) -> int | None:
        if not self._member.joined:
            self._register()
        if (roster := self._member.roster()) is None:
            return 0
        metadata = self._metadata(roster)
        if self._settings.least_count > (
            least := coordinators_gate(self.plan, metadata).least_count
        ):
            raise InputError(
                f"This site's least_count was raised after it registered, and the study's stays "
                f"{least}. Set it back, or have the coordinator start a new study."
            )

        unmasked: set[str] = set()

        def respond(number: int, request: Request) -> Arrays:
            if request.statistic not in self.study.statistics:
                raise InputError(f"The study has no statistic {request.statistic!r}.")
            if number > self.plan.settings["max_rounds"]:
                raise InputError("The plan allows fewer rounds.")
            if self._part is None:
                backend = self._stack.enter_context(in_memory(DatabaseSettings()))
                self._part = self._site_part(Workspace(backend), metadata)
            answer = self._part.answer(request)
            unmasked.clear()
            unmasked.update(answer.unmasked)
            return answer

        number = self._member.answer_rounds(roster, respond, unmasked.__contains__)
        if not self.folder.result_path.exists():
            return number
        (model,) = self._member.opened(self.folder.result(roster))
        logger.info("Publishing each patient's class")
        with publishing(self._db, self._settings, self.study.name) as (_, run):
            part = self._site_part(run.workspace, metadata)
            if not run.follows(pyarrow.parquet.read_schema(self._extract).metadata[_RUN].decode()):
                raise InputError(
                    "These result tables have no record of the run that took the extract, so its "
                    "person ids may be another database's. Give the --db, --results-schema and "
                    "--prefix that this site registered with."
                )
            part.stage(run, model)
            run.settings["study_run_id"] = self.run_id
            run.publish()
        write_whole(self._done, b"")
        return None

    def close(self) -> None:
        self._stack.close()

    def _register(self) -> None:
        name, command = self._member.name, f"{self.study.name} extract"
        with publishing(self._db, self._settings, command, self.plan.concept_sets) as (site, run):
            extract = take_extract(self.study, self.plan, site, run, name)
            rows = io.BytesIO()
            members = site.workspace.export(self.study.members)
            taken_by = {_RUN: site.workspace.run_id}
            pyarrow.parquet.write_table(members.replace_schema_metadata(taken_by), rows)
            write_whole(self._extract, rows.getvalue())
            stage_cohorts(run, *extract.cohorts)
            run.publish()
        (about,) = extract.metadata
        self._member.join(about.model_dump(mode="json"))

    def _site_part(self, workspace: Workspace, metadata: list[SiteMetadata]) -> SitePart[Any]:
        try:
            workspace.upload(self.study.members, pyarrow.parquet.read_table(self._extract))
        except (OSError, pyarrow.ArrowInvalid):
            raise InputError(
                f"The extract {self._extract} is lost or damaged. Restore it from a backup, or "
                "have the coordinator start a new study."
            ) from None
        gate, names = coordinators_gate(self.plan, metadata), {"": self._member.name}
        return self.study.site_part(
            self.design, self.plan, workspace, names, gate, self._unmasked(metadata)
        )

    def _description(self) -> str:
        plan = self.plan
        least = max(plan.least_count, self._settings.least_count)
        given = {name: value for name, value in plan.settings.items() if value is not None}
        lines = [
            f"The plan {self.run_id} is not yet approved here. Nothing was sent.",
            f"Study: {plan.study}, at {', '.join(plan.sites)}.",
            f"This site's minimum cell count is {least}: smaller counts are suppressed.",
            "Settings: " + ", ".join(f"{name} = {value}" for name, value in given.items()),
            f"Its concept sets and code tables are in {self.folder.plan.path}.",
            "The site would send, for everyone with the folder to see:",
            "  registration: public keys, attrition after small-cell suppression, the end of the "
            "data, versions and cautions.",
            *(f"  {name}: {meaning}" for name, meaning in self.study.statistics.items()),
            "Masked numbers are for secure aggregation, and mean nothing alone. Only the "
            "coordinator can add them up, and so learns the network's exact totals.",
        ]
        if self.folder.open_sums:
            lines.append(
                "THIS PLAN HAS OPEN SUMS: another site may be able to work out this site's sums, "
                "and from them its table of patients."
            )
        return "\n".join(lines)
