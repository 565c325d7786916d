"""`network status`. It is asked often, so it loads no study and no database driver."""

from pathlib import Path

from pasc_omop.federation.folder import Folder
from pasc_omop.federation.status import NetworkStatus, status
from pasc_omop.files import PathLike


def network_status(folder: PathLike) -> NetworkStatus:
    """Say where the study stands, who is awaited, and which files cannot be used."""
    return status(Folder(Path(folder)), thorough=True)
