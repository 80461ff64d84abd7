"""How far a graph bears out each of its properties, measured on samples and against chance."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nrl_graphdb.blocks.factorise import sample
from nrl_graphdb.core.arrays import Array, Mask, Sparse, Vectors
from nrl_graphdb.core.run import Run

PAIRS = 12_000
PAIR_CELLS = 2**20
NODES = 512  # that are all compared with each other
SURE = 3.0  # standard errors that an effect must exceed


class Evidence(NamedTuple):
    linked: float  # from 0 to 1: the property agrees, or disagrees, along paths of one or two links
    coherent: float  # from 0 to 1: its parts agree with each other, or it agrees with other properties
    sign: float  # positive where linked nodes are more alike than chance, negative where they are less so


def holders(matrix: Sparse | Vectors) -> Mask:
    """Which nodes have a value."""
    return np.diff(matrix.indptr) > 0 if sparse.issparse(matrix) else matrix.any(axis=1)


def weigh(matrices: Mapping[str, Sparse | Vectors], links: Sparse, run: Run) -> dict[str, Evidence]:
    """The evidence for each encoded property, given the symmetric matrix of link strengths."""
    found = {}
    shared = _among_properties(matrices, run)
    for done, (name, matrix) in enumerate(matrices.items()):
        run.progress("Weighing attributes", done / len(matrices))
        held = holders(matrix)
        near, far = (_excess(matrix, *pairs, run) for pairs in _pairs(links, held, run))
        coherent = max(_within(matrix, np.flatnonzero(held), run), shared[name])
        found[name] = Evidence(_saturate(max(abs(near), far), 0.2), coherent, near)
    return found


def _saturate(effect: float, full: float) -> float:
    return float(np.sqrt(np.clip(effect / full, 0, 1)))


def _pairs(links: Sparse, held: Mask, run: Run) -> list[tuple[Array, Array]]:
    """Distinct pairs of nodes that both have the property: one link apart, and two."""
    random, count = run.random(6), len(held)
    reach = np.cumsum(np.where(held[links.indices], _shares(links), 0))
    bounds = np.concatenate([[0], reach])[links.indptr]
    mass = np.diff(bounds)

    def neighbour(nodes: Array) -> Array:
        places = bounds[nodes] + random.random(len(nodes)) * mass[nodes]
        return links.indices[np.searchsorted(reach, places, side="right").clip(max=len(reach) - 1)]

    def distinct(first: Array, second: Array) -> tuple[Array, Array]:
        keys = np.unique(
            (np.minimum(first, second).astype(np.int64) * count + np.maximum(first, second))[first != second]
        )
        low, high = np.divmod(keys, count)
        swap = random.random(len(keys)) < 0.5  # the order of rows must not set the two ends apart
        return np.where(swap, high, low), np.where(swap, low, high)

    size = min(PAIRS, 2 * links.nnz)
    starts = np.flatnonzero(held & (mass > 0))
    starts = random.choice(starts, size if len(starts) else 0)
    owners = np.flatnonzero(held & (np.diff(links.indptr) > 0))
    owners = random.choice(owners, size if len(owners) else 0)
    middles = links.indices[random.integers(links.indptr[owners], links.indptr[owners + 1])]
    owners, middles = owners[mass[middles] > 0], middles[mass[middles] > 0]
    return [distinct(starts, neighbour(starts)), distinct(owners, neighbour(middles))]


def _shares(links: Sparse) -> Array:
    return links.data / np.repeat(links.sum(axis=1), np.diff(links.indptr))


def _excess(matrix: Sparse | Vectors, first: Array, second: Array, run: Run) -> float:
    """How much more alike the pairs are than the same nodes paired at random, in deviations, less what chance gives."""
    other = run.random(7).permutation(second)
    usable = first != other
    if np.count_nonzero(usable) < 8:
        return 0.0
    real, chance = _cosines(matrix, first, second), _cosines(matrix, first[usable], other[usable])
    spread = np.sqrt((real.var() + chance.var()) / 2)
    if spread < 1e-5 and abs(real.mean() - chance.mean()) < 1e-5:
        return 0.0
    effect = (real.mean() - chance.mean()) / max(spread, 1e-5)
    return float(np.sign(effect) * max(abs(effect) - SURE * np.sqrt(2 / len(chance)), 0))


def _cosines(matrix: Sparse | Vectors, first: Array, second: Array) -> Array:
    size = max(1, PAIR_CELLS * matrix.shape[0] // matrix.size)  # the size of a sparse matrix counts its entries
    parts = [slice(start, start + size) for start in range(0, len(first), size)]
    return np.concatenate([(matrix[first[part]] * matrix[second[part]]).sum(axis=1) for part in parts], dtype=float)


def _similarities(rows: Sparse | Vectors, held: Mask) -> Array:
    """The products of all pairs of rows, once the mean of those that hold a value is taken from them."""
    products = rows @ rows.T
    products = products.toarray() if sparse.issparse(products) else products
    means = products.sum(axis=1) / max(1, np.count_nonzero(held))
    present = held.astype(np.float32)
    means -= present * (means.sum() / max(1, np.count_nonzero(held)) / 2)
    return products - np.outer(means, present) - np.outer(present, means)


def _within(matrix: Sparse | Vectors, held: Array, run: Run) -> float:
    """Whether the columns go together, as the words of real text do and random words do not."""
    rows = matrix[held[sample(len(held), run, NODES)]]
    count = rows.shape[0]
    if count < 16:
        return 0.0
    products = _similarities(rows, np.ones(count, np.bool_))
    own = products.diagonal().copy()
    np.fill_diagonal(products, 0)
    # The columns of one category, number or place go together by construction. Such values have near twins.
    gaps = own[:, None] + own - 2 * products
    np.fill_diagonal(gaps, np.inf)
    if np.median(gaps.min(axis=1)) <= 0.02 * own.mean():
        return 0.0
    # Chance is each column moved to other rows. Copies of a column, such as a tag and its only word, move together.
    random, cells = run.random(8), sparse.coo_array(rows)
    copies = np.unique(cells.T @ random.random(count), return_inverse=True)[1]
    moved = (cells.row + random.integers(count, size=len(copies))[copies[cells.col]]) % count
    shuffled = sparse.csr_array((cells.data, (moved, cells.col)), shape=rows.shape)
    chance = _similarities(shuffled if sparse.issparse(rows) else shuffled.toarray(), np.ones(count, np.bool_))
    np.fill_diagonal(chance, 0)
    real, chance = np.square(products), np.square(chance)
    error = np.sqrt(2 * (np.square(real).sum() + np.square(chance).sum()))
    return _saturate((real.sum() - SURE * error) / max(chance.sum(), 1e-12) - 1, 0.2)


def _among_properties(matrices: Mapping[str, Sparse | Vectors], run: Run) -> dict[str, float]:
    """Whether nodes that are alike in each property are alike in the others too."""
    if len(matrices) < 2:
        return dict.fromkeys(matrices, 0.0)

    def pattern(matrix: Sparse | Vectors) -> tuple[Array, int]:
        rows = matrix[sample(matrix.shape[0], run, NODES)]
        held = holders(rows)
        products = _similarities(rows, held)
        np.fill_diagonal(products, 0)
        return products / max(np.linalg.norm(products), np.float32(1e-3)), int(np.count_nonzero(held))

    total = sum(pattern(matrix)[0] for matrix in matrices.values())
    found = {}
    for name, matrix in matrices.items():
        own, count = pattern(matrix)
        others = total - own
        agreement = np.vdot(own, others) / max(np.linalg.norm(others), 1e-2)
        found[name] = _saturate(agreement - 4 * SURE / max(count, 1), 0.05)
    return found
