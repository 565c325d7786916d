"""Reading and writing a folder's messages with the coordinator's key."""

import numpy as np
from platformdirs import user_state_path

from pasc_omop.federation import messages
from pasc_omop.federation.masks import COORDINATOR, Masker, unmasked_sum


def coordinators_keys(folder):
    return folder.coordinators_keys(user_state_path("pasc-omop"))


def rewrite_header(path, old, new, keys=None):
    """Change a header, and seal it with `keys` or, as anyone could, with a fresh digest."""
    line, _, numbers = path.read_bytes().split(b"\n", 2)
    line = line.replace(old.encode(), new.encode())
    seal = keys.signing.sign(line).hex() if keys else messages.digest(line)
    path.write_bytes(b"\n".join([line, seal.encode(), numbers]))


def masked_totals(folder, number, keys=None):
    """Add up a round's masked arrays, by cohort and name: as the coordinator, if given `keys`."""
    roster, totals = folder.roster(), {}
    request = folder.request(number, roster)
    masker = keys and Masker(keys, COORDINATOR, folder.masking_keys(roster), request.digest)
    answers = [folder.answer(request, site, roster).numbers() for site in folder.sites]
    for section, *sent in zip(request.header.sections, *answers, strict=True):
        for name, values in sent[0].items():
            if values.dtype == np.uint64:
                own = [masker.mask(np.zeros(values.shape))] if masker else []
                totals[section.cohort, name] = unmasked_sum([*(a[name] for a in sent), *own])
    return totals
