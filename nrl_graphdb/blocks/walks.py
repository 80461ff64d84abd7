"""Random walks, first-order and node2vec's second-order, made on demand."""

from typing import Any

import numpy as np
from scipy import sparse

from nrl_graphdb.blocks.draws import STRIDE, alias_table, below, fraction, mix, new_key, pick, stream
from nrl_graphdb.core.arrays import Array, Sparse
from nrl_graphdb.core.jit import kernel
from nrl_graphdb.core.run import Run

_ABREAST = 64  # walks that take a step together, so that their cache misses overlap
_MIXING_STEPS = 6  # after which the spread of all walks is taken to stay as it is


class RandomWalks:
    """`per_node` rounds of one walk from each node, in a shuffled order. A corpus for `skipgram.train`."""

    def __init__(
        self,
        adjacency: Sparse,
        run: Run,
        *,
        per_node: int,
        length: int,
        return_factor: float = 1.0,
        in_out_factor: float = 1.0,
    ) -> None:
        self.node_count: int = adjacency.shape[0]
        self.count = per_node * self.node_count
        self.length = length
        self._offsets = adjacency.indptr.astype(np.int64)
        self._targets = adjacency.indices.astype(np.int32, copy=False)
        self._chances = np.empty(adjacency.nnz)
        uneven = _fill_chances(self._offsets, adjacency.data.astype(np.float64, copy=False), self._chances)
        self._table = alias_table(self._offsets, self._targets, self._chances) if uneven else np.empty((0, 3), "u4")
        self._biases = (1 / return_factor, 1 / in_out_factor)
        generator = run.random(0)
        self._key = new_key(generator)
        self._starts = generator.permutation(self.node_count).astype(np.int32)

    def fill(self, first: int, out: Array) -> None:
        """Write the walks numbered from `first` into the int32 rows of `out`, with -1 after a dead end."""
        links = (self._offsets, self._targets, self._chances, self._table)
        _walk(*links, self._starts, self._key, *self._biases, first, out)

    def visits(self) -> Array:
        """About how often each node occurs in all the walks."""
        offsets = self._offsets.astype(np.int32) if len(self._targets) < 2**31 else self._offsets
        arrivals = sparse.csc_array((self._chances, self._targets, offsets), shape=(self.node_count,) * 2)
        here, total = np.ones(self.node_count), np.ones(self.node_count)
        before, steps = here, min(self.length - 1, _MIXING_STEPS)
        for _ in range(steps):
            before, here = here, arrivals @ here
            total += here
        survival = here.sum() / max(before.sum(), 1e-300)
        # The mean of two steps, since walks on a bipartite graph swing between its sides.
        total += (here + survival * before) / 2 * np.sum(survival ** np.arange(1, self.length - steps))
        return total * (self.count / self.node_count)


@kernel(_nrt=False)
def _fill_chances(offsets: Array, weights: Array, chances: Array) -> bool:
    """Scale each node's weights to add up to 1, and tell whether any node prefers one link to another."""
    uneven = False
    for node in range(len(offsets) - 1):
        start, stop = offsets[node], offsets[node + 1]
        largest = total = 0.0
        for link in range(start, stop):
            largest = max(largest, weights[link])
        for link in range(start, stop):
            chances[link] = weights[link] / largest if largest > 0 else 1.0
            uneven |= chances[link] != 1
            total += chances[link]
        for link in range(start, stop):
            chances[link] /= total
    return uneven


@kernel(_nrt=False)
def _walk(
    offsets: Array,
    targets: Array,
    chances: Array,
    table: Array,
    starts: Array,
    key: Any,
    back: float,
    away: float,
    first: int,
    out: Array,
) -> None:
    for low in range(0, len(out), _ABREAST):
        high = min(low + _ABREAST, len(out))
        for walk in range(low, high):
            out[walk, 0] = starts[(first + walk) % len(starts)]
        for step in range(1, out.shape[1]):
            for walk in range(low, high):
                node, found = out[walk, step - 1], np.int32(-1)
                if node >= 0 and offsets[node] < offsets[node + 1]:
                    bits = stream(key, (first + walk) * out.shape[1] + step)
                    if step == 1 or (back == 1 and away == 1):
                        found = _neighbour(offsets, targets, table, node, bits)
                    else:
                        found = _biased(offsets, targets, chances, table, out[walk, step - 2], node, back, away, bits)
                out[walk, step] = found


@kernel(inline="always")
def _neighbour(offsets: Array, targets: Array, table: Array, node: int, bits: Any) -> Any:
    start = offsets[node]
    degree = offsets[node + 1] - start
    return pick(bits, table, start, degree) if len(table) else targets[start + below(bits, degree)]


@kernel(_nrt=False)
def _find(offsets: Array, targets: Array, source: int, target: int) -> int:
    """The position of a link from a node that has some, or -1."""
    low = offsets[source]
    count = offsets[source + 1] - low
    while count > 1:
        half = count >> 1
        low += half * (targets[np.uint64(low + half)] <= target)
        count -= half
    return low if targets[low] == target else -1


@kernel(_nrt=False)
def _biased(
    offsets: Array,
    targets: Array,
    chances: Array,
    table: Array,
    last: int,
    node: int,
    back: float,
    away: float,
    state: Any,
) -> Any:
    """A step whose chance is scaled by `back` to `last`, by 1 to its neighbours, and by `away` to other nodes."""
    while True:
        state += STRIDE
        found = _neighbour(offsets, targets, table, node, mix(state))
        state += STRIDE
        bias = back if found == last else 1.0 if _find(offsets, targets, last, found) >= 0 else away
        if fraction(mix(state)) * max(back, 1.0, away) < bias:
            return found
