"""`python -m benchmarks.validity [STUDY ...]`. It exits with 1 if any goal is missed."""

import argparse
import logging
from importlib import import_module

STUDIES = ("adults", "children", "mis_c", "demand")
#: Nothing was tuned on these. A study may name its own.
SEEDS = range(1000, 1010)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("studies", nargs="*", default=STUDIES, help=", ".join(STUDIES))
parser.add_argument("--seeds", nargs="+", type=int)
given = parser.parse_args()

logging.disable(logging.WARNING)
missed = False
for study in given.studies:
    module = import_module(f"benchmarks.validity.{study}")
    seeds = given.seeds or list(getattr(module, "SEEDS", SEEDS))
    print(f"\n{study}: synthetic, over {len(seeds)} seeds", flush=True)
    for check in module.measure(seeds):
        print(check, flush=True)
        missed |= not check.met
raise SystemExit(missed)
