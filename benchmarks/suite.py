"""Times every command and method, on every engine: `python -m benchmarks.suite --help`.

Each line is printed as it is measured, and at the end all of them as a table for each engine.
"""

import argparse
import re
import shutil
import tempfile
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import duckdb

import pasc_omop
from benchmarks import cdms
from benchmarks.engines import ENGINES
from benchmarks.measure import measure
from benchmarks.methods import METHODS
from pasc_omop.database.cdm import TABLES

PERSONS = 20_000
#: Hospitals, for every command.
SCALES = {"usual": 1, "tenfold": 10, "vocabulary": 1}
#: CDMs of nothing but the adult cohort, for scoring with the authors' trees.
ADULTS = {"adults": 20_000, "million": 1_000_000}
NO_ENGINE = "none"


class Suite:
    def __init__(self, data, seed, only):
        self._data, self._seed, self._only = data, seed, re.compile(only)
        self.costs = {}

    def cdm(self, shape):
        path = self._data / f"{shape}-{self._seed}.duckdb"
        if not path.exists():
            partial = path.with_stem("partial")
            partial.unlink(missing_ok=True)
            if shape in ADULTS:
                cdms.adults_only(partial, ADULTS[shape], self._seed)
            elif shape == "vocabulary":
                cdms.with_real_size_vocabulary(partial, self.cdm("usual"))
            else:
                cdms.hospital(partial, PERSONS * SCALES[shape], self._seed)
            partial.replace(path)
        return path

    def model(self, study, shape):
        """Return a model that was trained on DuckDB."""
        folder = self._data / f"{study}-model-{shape}-{self._seed}"
        if not (folder / "model.json").exists():
            # The authors' trees are deeper than ours, and so dearer to score with.
            deep = {"adult": {"boosting": {"min_child_weight": 0}}} if shape in ADULTS else {}
            with tempfile.TemporaryDirectory(dir=self._data) as scratch:
                getattr(pasc_omop, f"{study}_train")(
                    shutil.copy(self.cdm(shape), scratch),
                    model=folder,
                    settings=pasc_omop.Settings.parse(deep),
                )
        return folder

    def time(self, engine, shape, name, arguments, **how):
        """Measure `name` if it was asked for. `arguments` prepares its input, and returns them."""
        if self._only.search(name):
            cost = measure(*arguments(), **how)
            self.costs.setdefault(engine, {}).setdefault(name, {})[shape] = cost
            print(f"{engine}, {shape}, {name}: {cost}", flush=True)

    def on_engine(self, engine, shape, folder):
        out, pooled = ("--out", folder / "out"), ("--site-column", cdms.SITE_COLUMN)

        def scoring(study, *more):
            model = self.model(study, "adults" if shape in ADULTS else shape)
            return study, "score", "--model", model, *more

        commands = {
            "check": lambda: ("check",),
            "migrate": lambda: ("migrate",),
            "cohorts": lambda: ("cohorts",),
            "adult train --out": lambda: ("adult", "train", "--model", folder / "a", *out),
            "adult score": partial(scoring, "adult"),
            "adult score --out": partial(scoring, "adult", *out),
            "pediatric train --out": lambda: ("pediatric", "train", "--model", folder / "p", *out),
            "pediatric score --out": partial(scoring, "pediatric", *out),
            "subphenotypes --out": lambda: ("subphenotypes", *pooled, *out),
            "demand --out": lambda: ("demand", *pooled, *out),
            "network site, joining": lambda: (*_site(_new_study(folder), "A"), "--approve"),
            "clean": lambda: ("clean",),
        }
        if shape in ADULTS:
            commands = {"adult score": commands["adult score"]}
        with ENGINES[engine](self.cdm(shape), folder) as database:
            for name, command in commands.items():
                self.time(
                    engine,
                    shape,
                    name,
                    lambda command=command: (*command(), *database.options),
                    server=database.server,
                )

    def without_engine(self, shape, folder):
        time, scale = partial(self.time, NO_ENGINE, shape), SCALES[shape]
        if shape == "usual":
            time("--help", lambda: ("--help",))
            time("demo", lambda: ("demo", "--out", folder / "demo", "--seed", self._seed))
            time("sql adult", lambda: ("sql", "adult", "--out", folder / "sql"))
        for kind in ("CSV", "Parquet"):
            files, db = partial(self._exported, shape, kind, folder), folder / f"{kind}.duckdb"
            time(f"load, {kind}", lambda files=files, db=db: ("load", files(), "--db", db))
        if shape == "vocabulary":
            return
        size = ("--sites", 1, "--persons", PERSONS * scale, "--seed", self._seed)
        time("synth", lambda: ("synth", folder / "synth", *size))
        self._rounds(time, shape, folder)
        for name in METHODS:
            given = (name, scale, self._seed)
            time(f"{name}()", lambda given=given: given, module="benchmarks.methods")

    def _exported(self, shape, kind, folder):
        (folder / kind).mkdir()
        with duckdb.connect(self.cdm(shape), read_only=True) as connection:
            for table in TABLES:
                connection.execute(f"COPY {table} TO '{folder / kind / table}.{kind.lower()}'")
        return folder / kind

    def _rounds(self, time, shape, folder):
        """Time a demand study's first round and its end, among three copies of one hospital."""
        db, out = folder / "network.duckdb", folder / "out"

        def take_turns(shared):
            for name in "ABC":
                own = pasc_omop.Settings(prefix=f"{name.lower()}_")
                state = shared.with_name(name)
                pasc_omop.network_site(
                    shared, name=name, db=db, state=state, approve=True, settings=own
                )
            return pasc_omop.network_lead(shared, out=out, keys=folder).finished

        @cache
        def begun():
            shutil.copy(self.cdm(shape), db)
            take_turns(shared := _new_study(folder))
            return shared

        @cache
        def ended():
            while not take_turns(begun()):
                pass
            return begun()

        time("network init", lambda: _init(folder / "planned"))
        time("network site, a round", lambda: (*_site(begun(), "A"), "--db", db, "--prefix=a_"))
        lead = "network", "lead", "--out", out, "--keys", folder
        time("network lead, the last round", lambda: (*lead, ended()))
        time("network status", lambda: ("network", "status", ended()))

    def print_tables(self):
        for engine, commands in self.costs.items():
            shapes = [s for s in (*SCALES, *ADULTS) if any(s in row for row in commands.values())]
            print(f"\nEngine: {engine}. CPU s / wall s / peak GB\n")
            print(f"| Command | {' | '.join(shapes)} |\n|---|{'--:|' * len(shapes)}")
            for name, row in commands.items():
                print(f"| `{name}` | {' | '.join(str(row.get(shape, '')) for shape in shapes)} |")


def _keys(shared):
    return "--keys", shared.parent


def _init(shared):
    return "network", "init", shared, "--study", "demand", "--sites", "A,B,C", *_keys(shared)


def _new_study(folder):
    measure(*_init(folder / "shared"))
    return folder / "shared"


def _site(shared, name):
    return "network", "site", shared, "--name", name, "--state", shared.with_name(name)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    engines, shapes = [NO_ENGINE, *ENGINES], [*SCALES, *ADULTS]
    parser.add_argument("--engines", nargs="+", choices=engines, default=engines)
    parser.add_argument("--shapes", nargs="+", choices=shapes, default=shapes)
    parser.add_argument("--only", default="", help="a regular expression for the commands' names")
    parser.add_argument("--seed", type=int, default=303)
    parser.add_argument("--data", type=Path, help="a folder in which to keep the CDMs for reuse")
    options = parser.parse_args()
    with ExitStack() as stack:
        data = options.data or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        data.mkdir(exist_ok=True)
        suite = Suite(data, options.seed, options.only)
        stack.callback(suite.print_tables)
        for shape in options.shapes:
            print(f"{shape}: synthetic, with {cdms.describe(suite.cdm(shape))}", flush=True)
            for engine in options.engines:
                with tempfile.TemporaryDirectory(dir=data) as folder:
                    if engine == NO_ENGINE and shape in SCALES:
                        suite.without_engine(shape, Path(folder))
                    elif engine != NO_ENGINE and (shape != "million" or engine == "duckdb"):
                        suite.on_engine(engine, shape, Path(folder))


if __name__ == "__main__":
    main()
