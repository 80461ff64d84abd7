"""How far a graph bears out each of its properties, measured on samples and against chance."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nrl_graphdb.blocks.factorise import principal, sample
from nrl_graphdb.blocks.links import Links
from nrl_graphdb.blocks.products import Matrix
from nrl_graphdb.core.arrays import Array, Mask
from nrl_graphdb.core.run import Run

PAIRS = 12_000
CELLS = 2**20
NODES = 512  # that are all compared with each other
THEMES = 8
SURE = 3.0  # standard errors that an effect must exceed
FULL_EFFECT = 0.7  # deviations by which nearby nodes differ from chance in a property that counts in full
FEW_LINKS = 5
LEAST_WEIGHT = 0.14
THEMED_WEIGHT = 0.3  # of a property with themes, where there are no links to judge it by
SHARED_WEIGHT = 0.5  # of a property that agrees only with other properties


class Evidence(NamedTuple):
    weight: float  # up to 1
    linked: float  # from 0 to 1: how far it agrees, or disagrees, along paths of one or two links
    likeness: float  # positive where linked nodes are more alike than chance, negative where they are less so
    themes: Array | None  # a map to the directions in which its own columns agree; not sought at full weight


def holders(matrix: Matrix) -> Mask:
    """Which nodes have a value."""
    return np.diff(matrix.indptr) > 0 if sparse.issparse(matrix) else matrix.any(axis=1)


def weigh(matrices: Mapping[str, Matrix], links: Links, run: Run) -> dict[str, Evidence]:
    """The evidence for each encoded property."""
    # The more links a node has, the less its attributes add to them.
    effects, room = {}, min(1, (FEW_LINKS / links.typical_degree) ** 0.5)
    drawn: tuple[Mask, list[tuple[Array, Array]]] | None = None
    for done, (name, matrix) in enumerate(matrices.items()):
        run.progress("Weighing attributes", done / len(matrices))
        held = holders(matrix)
        if drawn is None or not np.array_equal(drawn[0], held):
            drawn = held, _pairs(links, held, run)
        near, far = (_excess(matrix, *pairs, run) for pairs in drawn[1])
        effects[name] = room * _saturate(max(abs(near), far) / FULL_EFFECT), near
    least = min(max(LEAST_WEIGHT, 2.5 / links.graph.node_count**0.5), 1)  # a small graph proves little either way
    found, shared = {}, _among_properties(matrices, run)
    for done, (name, (linked, likeness)) in enumerate(effects.items()):
        run.progress("Looking for themes", done / len(matrices))
        weight = max(linked, room * SHARED_WEIGHT * shared[name], least)
        themes = _themes(matrices[name], run) if weight < 1 else None
        if themes is not None and not links.strengths.nnz:
            weight = max(weight, THEMED_WEIGHT)
        found[name] = Evidence(weight, linked, likeness, themes)
    return found


def _saturate(effect: float) -> float:
    return float(np.sqrt(np.clip(effect, 0, 1)))


def _pairs(links: Links, held: Mask, run: Run) -> list[tuple[Array, Array]]:
    """Distinct pairs of nodes that both have the property, where walks of one step and of two steps end."""
    random, step, count = run.random(6), links.step, len(held)
    owners = np.flatnonzero(held & (links.degrees > 0))
    if not len(owners):
        return [(owners, owners)] * 2

    def follow(nodes: Array, chances: Array) -> Array:
        """A neighbour of each node, or the node itself where none has a chance."""
        reach = np.cumsum(chances, dtype=np.float64)
        low, high = (np.where(end > 0, reach[end - 1], 0) for end in (step.indptr[nodes], step.indptr[nodes + 1]))
        entries = np.searchsorted(reach, low + random.random(len(nodes)) * (high - low), side="right")
        return np.where(high > low, step.indices[entries.clip(max=len(reach) - 1)], nodes)

    def distinct(first: Array, second: Array) -> tuple[Array, Array]:
        keys = np.minimum(first, second) * count + np.maximum(first, second)
        low, high = np.divmod(np.unique(keys[(first != second) & held[second]]), count)
        swap = random.random(len(low)) < 0.5  # the order of the rows must not set the two ends apart
        return np.where(swap, high, low), np.where(swap, low, high)

    starts, to_holders = random.choice(owners, min(PAIRS, 4 * step.nnz)), step.data * held[step.indices]
    near, far = follow(starts, to_holders), follow(follow(starts, step.data), to_holders)
    return [distinct(starts, near), distinct(starts, far)]


def _excess(matrix: Matrix, first: Array, second: Array, run: Run) -> float:
    """How much more alike the pairs are than the same nodes paired at random, in deviations, less what luck gives."""
    other = run.random(7).permutation(second)
    usable = first != other
    if np.count_nonzero(usable) < 8:
        return 0.0
    real, chance = _cosines(matrix, first, second), _cosines(matrix, first[usable], other[usable])
    effect = (real.mean() - chance.mean()) / max(np.sqrt((real.var() + chance.var()) / 2), 1e-4)
    return float(np.sign(effect) * max(abs(effect) - SURE * np.sqrt(2 / len(chance)), 0))


def _cosines(matrix: Matrix, first: Array, second: Array) -> Array:
    size = max(1, CELLS * matrix.shape[0] // matrix.size)  # the size of a sparse matrix counts its entries
    parts = [slice(start, start + size) for start in range(0, len(first), size)]
    return np.concatenate([(matrix[first[part]] * matrix[second[part]]).sum(axis=1) for part in parts], dtype=float)


def _similarities(rows: Matrix) -> Array:
    """The products of all pairs of rows, once the mean of those that hold a value is taken from them."""
    products, held = rows @ rows.T, holders(rows).astype(np.float32)
    products = products.toarray() if sparse.issparse(products) else products
    means = products.sum(axis=1) / max(1, held.sum())
    means -= held * (means.sum() / max(1, held.sum()) / 2)
    return products - np.outer(means, held) - np.outer(held, means)


def _among_properties(matrices: Mapping[str, Matrix], run: Run) -> dict[str, float]:
    """From 0 to 1: whether nodes that are alike in each property are alike in the others too."""
    if len(matrices) < 2:
        return dict.fromkeys(matrices, 0.0)

    def pattern(rows: Matrix) -> Array:
        products = _similarities(rows)
        np.fill_diagonal(products, 0)
        return products / max(np.linalg.norm(products), np.float32(1e-3))

    chosen = sample(next(iter(matrices.values())).shape[0], run, NODES)
    total, found = sum(pattern(matrix[chosen]) for matrix in matrices.values()), {}
    for name, matrix in matrices.items():
        own = pattern(matrix[chosen])
        agreement = np.vdot(own, total - own) / max(float(np.linalg.norm(total - own)), 1e-2)
        luck = 4 * SURE / max(int(holders(matrix[chosen]).sum()), 1)
        found[name] = _saturate((agreement - luck) / 0.05)
    return found


def _themes(matrix: Matrix, run: Run) -> Array | None:
    """The directions in which columns go together, as the words of real text do and random words do not."""
    owners = np.flatnonzero(holders(matrix))
    rows = matrix[owners[sample(len(owners), run, int(np.clip(CELLS * len(owners) // matrix.size, NODES, 16_384)))]]
    count = rows.shape[0]
    if count < 2 * THEMES or _has_twins(rows[sample(count, run, NODES)]):
        return None
    # Chance is each column moved to other rows. Copies of a column, such as a tag and its only word, move together.
    random, cells = run.random(8), sparse.coo_array(rows)
    copies = np.unique(cells.T @ random.random(count), return_inverse=True)[1]
    moved = (cells.row + random.integers(count, size=len(copies))[copies[cells.col]]) % count
    shuffled = sparse.csr_array((cells.data, (moved, cells.col)), shape=rows.shape)
    centre = rows.mean(axis=0).astype(np.float32)
    values, directions = principal(rows, THEMES, run, centre, iterations=8)
    chance = principal(shuffled, THEMES, run, centre, iterations=8)[0][: len(values)]
    clear = np.flatnonzero(values[: len(chance)] > (1.05 + 4 / np.sqrt(count)) * chance)
    if not len(clear):
        return None
    return directions[:, clear] * np.sqrt((1 - chance[clear] / values[clear]) * count / values[clear].sum())


def _has_twins(rows: Matrix) -> bool:
    """Most values of one category, number or place have a near twin. Their columns go together by construction."""
    products = _similarities(rows)
    own = products.diagonal()
    gaps = own[:, None] + own - 2 * products
    np.fill_diagonal(gaps, np.inf)
    return bool(np.median(gaps.min(axis=1)) <= 0.02 * own.mean())
