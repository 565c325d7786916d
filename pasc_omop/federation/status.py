"""Where a study stands, from the folder alone."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from pasc_omop.federation.folder import Folder, StoppedError
from pasc_omop.federation.messages import MessageError


@dataclass(frozen=True)
class NetworkStatus:
    finished: bool
    #: The first round that is incomplete, or the last; 0 while sites are registering.
    round: int
    #: The sites whose message is missing or cannot be used. With none, the coordinator is next.
    awaited: list[str] = field(default_factory=list)
    #: Each file that cannot be used, and its remedy.
    problems: list[str] = field(default_factory=list)


def status(folder: Folder, *, thorough: bool = False) -> NetworkStatus:
    """Find the first round that is incomplete. Earlier rounds are read only if `thorough`."""
    problems: list[str] = []

    def usable(read: Callable[[], object]) -> bool:
        try:
            read()
        except (MessageError, StoppedError) as error:
            problems.append(str(error))
            return False
        return True

    usable(folder.yet_to_register)
    awaited = [
        site
        for site in folder.sites
        if not (
            folder.registration_path(site).exists() and usable(partial(folder.registration, site))
        )
    ]
    if awaited or not (number := folder.open_round()):
        return NetworkStatus(False, 0, awaited, problems)
    roster = folder.roster()
    if folder.result_path.exists():
        return NetworkStatus(usable(partial(folder.result, roster)), number, [], problems)
    for earlier in range(1, number + 1):
        awaited = [site for site in folder.sites if not folder.answer_path(earlier, site).exists()]
        if not (thorough or awaited or earlier == number):
            continue
        if not usable(partial(folder.request, earlier, roster)):
            return NetworkStatus(False, earlier, [], problems)
        request = folder.request(earlier, roster)
        usable(partial(folder.yet_to_answer, earlier))
        awaited = [
            site
            for site in folder.sites
            if site in awaited or not usable(partial(folder.answer, request, site, roster))
        ]
        if awaited:
            return NetworkStatus(False, earlier, awaited, problems)
    return NetworkStatus(False, number, [], problems)
