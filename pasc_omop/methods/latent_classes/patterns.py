"""Checked rows, compressed to distinct patterns and laid out for matrix products."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import entr

from pasc_omop.errors import InputError
from pasc_omop.methods.arrays import Floats, Integers
from pasc_omop.methods.latent_classes.arrays import triangle, unpack
from pasc_omop.methods.latent_classes.items import Sparse, columns_of

MAX_SITES = 1_000
MAX_COVARIATES = 50
MAX_PATIENTS = 1e9
ONLY_SITE = "all"

# Small sites are computed together, because their cost is Python's overhead and not arithmetic.
_SHARED_BLOCK_ROWS = 4_096
_DENSE_FROM_DENSITY = 0.15
_PAIRS_AT_ONCE = 2_000_000

Matrix: TypeAlias = "Floats | Sparse"


@dataclass(frozen=True, eq=False)
class Block:
    """The distinct patterns of one large site or several small ones, sorted by site."""

    yes: Matrix  # (patterns, questions)
    unasked: "Matrix | None"  # the same shape; None when every question was asked
    covariates: Floats  # (patterns, covariates)
    counts: Floats
    sites: Integers  # positions in the holder's list of sites
    sizes: Integers  # patterns at each of those sites

    @cached_property
    def site_rows(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *np.cumsum(self.sizes).tolist()])]

    @cached_property
    def by_site(self) -> list["Block"]:
        """A block for each site."""
        if len(self.sites) == 1:
            return [self]
        return [
            Block(
                yes=self.yes[rows],
                unasked=None if self.unasked is None else self.unasked[rows],
                covariates=self.covariates[rows],
                counts=self.counts[rows],
                sites=self.sites[[place]],
                sizes=self.sizes[[place]],
            )
            for place, rows in enumerate(self.site_rows)
        ]

    @cached_property
    def margins(self) -> tuple[Floats, Floats]:
        """The patients who answered each question with yes, and those who were asked it."""
        yes = self.counts @ self.yes
        unasked = np.zeros_like(yes) if self.unasked is None else self.counts @ self.unasked
        return yes, self.counts.sum() - unasked

    @cached_property
    def padded(self) -> tuple[Integers, Floats]:
        """Pattern numbers and counts as (sites, longest site), filled with counts of zero."""
        place = np.arange(self.sizes.max())
        sizes = self.sizes[:, None]
        rows = np.cumsum(sizes, axis=0) - sizes + np.minimum(place, sizes - 1)
        return rows, self.counts[rows] * (place < sizes)

    @cached_property
    def design(self) -> Any:
        """A column of ones, then yes, then any unasked, as sparse as the table."""
        columns: list[Any] = [np.ones((len(self.counts), 1)), self.yes]
        columns += [] if self.unasked is None else [self.unasked]
        if any(map(sparse.issparse, columns)):
            return sparse.hstack([sparse.csr_array(column) for column in columns], format="csr")
        return np.hstack(columns)

    @cached_property
    def dense(self) -> tuple[Floats, Floats | None]:
        """Answered yes, and asked, as (questions, patterns) in single precision."""
        asked = None if self.unasked is None else 1 - _transposed(self.unasked)
        return _transposed(self.yes), asked


def make_blocks(
    yes: Sparse, unasked: Sparse, covariates: Floats, counts: Floats, site: Integers
) -> list[Block]:
    """Merge equal rows, drop those with a count of zero, and group what is left by site."""
    pattern = _number_patterns(yes, unasked, covariates, site)
    totals = np.bincount(pattern, counts).astype(float)
    example = np.zeros(len(totals), dtype=np.intp)
    example[pattern] = np.arange(len(pattern))
    example, totals = example[totals > 0], totals[totals > 0]
    owner = site[example]
    sizes = np.bincount(owner)
    by_site = np.split(np.argsort(owner, kind="stable"), np.cumsum(sizes))
    blocks = []
    for sites in _group_sites(sizes):
        chosen = np.concatenate([by_site[index] for index in sites])
        rows = example[chosen]
        missing = unasked[rows]
        blocks.append(
            Block(
                yes=_fastest_form(yes[rows]),
                unasked=_fastest_form(missing) if missing.nnz else None,
                covariates=covariates[rows],
                counts=totals[chosen],
                sites=sites,
                sizes=sizes[sites],
            )
        )
    return blocks


def independence(yes: Floats, asked: Floats) -> float:
    """Return the log-likelihood without classes, in which each count has its own prevalence."""
    return float(np.sum(entr(np.maximum(asked, 0)) - entr(yes) - entr(np.maximum(asked - yes, 0))))


def second_moments(design: Any, weights: Floats) -> Iterable[Floats]:
    """Return design' diag(w) design for each row w of the weights. The design is 0/1."""
    if isinstance(design, np.ndarray):
        return ((design.T * row) @ design for row in weights)
    # Listing the pairs of columns that each pattern has makes all the sums one sparse product.
    size = triangle(design.shape[1])
    packed = np.zeros((size, len(weights)))
    design.sort_indices()
    lengths = np.diff(design.indptr)
    for length in np.unique(lengths):
        later, earlier = np.tril_indices(length)
        alike = np.flatnonzero(lengths == length)
        for rows in np.array_split(alike, len(alike) * len(later) // _PAIRS_AT_ONCE + 1):
            columns = design.indices[design.indptr[rows, None] + np.arange(length)]
            pairs = ((columns * (columns + 1) // 2)[:, later] + columns[:, earlier]).ravel()
            entries = (np.ones(len(pairs)), pairs, np.arange(len(rows) + 1) * len(later))
            packed += sparse.csc_array(entries, shape=(size, len(rows))) @ weights[:, rows].T
    return map(unpack, packed.T)


def read_counts(counts: Any, table: Any) -> Floats:
    """Return the number of patients that each row of the table stands for."""
    if counts is None:
        return np.ones(table.shape[0])
    numbers = _as_numbers(_column(counts, table, "counts"))
    if wrong := np.count_nonzero(~(np.isfinite(numbers) & (numbers >= 0))):
        raise InputError(
            f"{wrong} counts are missing, negative or not numbers. Give each row its number of "
            "patients."
        )
    if numbers.sum() > MAX_PATIENTS:
        raise InputError(
            f"The counts add up to more than {MAX_PATIENTS:,.0f} patients, which is the limit. "
            "Check that they are counts."
        )
    return numbers


def read_sites(site: Any, table: Any) -> tuple[Integers, list[Hashable]]:
    """Number each row's site, given one name or a column of them. A missing name becomes -1."""
    if not pd.api.types.is_list_like(site):
        return np.zeros(table.shape[0], dtype=np.intp), [ONLY_SITE if site is None else site]
    codes, names = pd.factorize(_column(site, table, "sites"), sort=True)
    if len(names) > MAX_SITES:
        raise InputError(
            f"There are {len(names):,} sites, and the limit is {MAX_SITES:,}. Check that the "
            "column names hospitals and not patients."
        )
    return codes, names.tolist()


def read_covariates(
    covariates: Any, table: Any, names: Sequence[Hashable] | None = None
) -> tuple[Floats, tuple[Hashable, ...]]:
    """Return the covariates as numbers, with their names; only those in `names`, if given."""
    frame = pd.DataFrame(index=range(table.shape[0]))
    if covariates is not None:
        _check_aligned(covariates, table, "covariates")
        frame = pd.DataFrame(covariates)
    if names is not None:
        frame = columns_of(frame, names, "covariate")
    if frame.shape[1] > MAX_COVARIATES:
        raise InputError(
            f"There are {frame.shape[1]} covariates, and the limit is {MAX_COVARIATES}. Keep "
            "those that may predict the class."
        )
    numbers = np.empty(frame.shape)
    for index, (name, column) in enumerate(frame.items()):
        numbers[:, index] = _as_numbers(column)
        if wrong := np.count_nonzero(~(np.abs(numbers[:, index]) < 1e100)):
            raise InputError(
                f"Covariate {name!r} is missing, infinite or not a number in {wrong} rows. Drop "
                "or fill those rows, and code categories as 0/1 columns."
            )
    return numbers, tuple(frame.columns)


def _as_numbers(column: "pd.Series[Any]") -> Floats:
    return pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)


def _column(values: Any, table: Any, what: str) -> "pd.Series[Any]":
    _check_aligned(values, table, what)
    if np.ndim(values) != 1:
        raise InputError(f"The {what} must be one column. Pass a Series or a list.")
    column: pd.Series[Any] = pd.Series(values)
    return column


def _check_aligned(values: Any, table: Any, what: str) -> None:
    if np.shape(values)[:1] != table.shape[:1]:
        raise InputError(
            f"The {what} do not match the items' {table.shape[0]:,} rows. Give one value for "
            "each row: the column itself, not its name."
        )
    labelled = isinstance(values, pd.Series | pd.DataFrame) and isinstance(table, pd.DataFrame)
    if labelled and not values.index.equals(table.index):
        raise InputError(
            f"The {what} and the items have different indexes, so their rows may be different "
            "patients. Align them, or pass plain arrays."
        )


def _number_patterns(yes: Sparse, unasked: Sparse, covariates: Floats, site: Integers) -> Integers:
    """Give equal rows equal numbers, without making a wide table dense."""
    bits = 52  # as many answers as a float holds exactly
    question = np.arange(yes.shape[1])
    powers = np.zeros((len(question), question[-1] // bits + 1))
    powers[question, question // bits] = 2.0 ** (question % bits)
    words = [word for matrix in (yes, unasked) if matrix.nnz for word in (matrix @ powers).T]
    pattern = site
    for key in (*words, *covariates.T):
        codes, values = pd.factorize(key)
        pattern = pd.factorize(pattern * len(values) + codes)[0]
    return pattern


def _group_sites(sizes: Integers) -> Iterator[Integers]:
    remaining = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    while len(remaining):
        room = max(_SHARED_BLOCK_ROWS // int(sizes[remaining[0]]), 1)
        yield remaining[:room]
        remaining = remaining[room:]


def _fastest_form(matrix: Sparse) -> Matrix:
    cells = matrix.shape[0] * matrix.shape[1]
    small = cells <= 16 * _SHARED_BLOCK_ROWS
    return matrix.toarray() if small or matrix.nnz >= _DENSE_FROM_DENSITY * cells else matrix


def _transposed(matrix: Matrix) -> Floats:
    dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return np.ascontiguousarray(dense.T, dtype=np.float32)
