"""`python -m benchmarks.validity [STUDY ...]`. It exits with 1 if any goal is missed."""

import argparse
import logging
from importlib import import_module

STUDIES = ("adults", "children", "mis_c", "demand")
#: Nothing was tuned on these.
SEEDS = range(1000, 1010)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("studies", nargs="*", default=STUDIES, help=", ".join(STUDIES))
parser.add_argument("--seeds", nargs="+", type=int, default=list(SEEDS))
given = parser.parse_args()

logging.disable(logging.WARNING)
missed = False
for study in given.studies:
    print(f"\n{study}: synthetic, over {len(given.seeds)} seeds", flush=True)
    for check in import_module(f"benchmarks.validity.{study}").measure(given.seeds):
        print(check, flush=True)
        missed |= not check.met
raise SystemExit(missed)
