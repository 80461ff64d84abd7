"""Exact nearest neighbours at the cost of scanning one byte for each float.

Each vector is rounded to 8 bits, and the length of what the rounding lost is kept. By Cauchy-Schwarz that bounds its
true score from above, so only rows whose bound reaches the k-th best so far are scored from their floats.
"""

import heapq

import numpy as np

from nrl_graphdb.core.arrays import Array, Vectors
from nrl_graphdb.core.jit import kernel

METRICS = ("cosine", "dot", "euclidean")
_COSINE, _DOT = 0, 1
_BLOCK = 256
_SLACK = 1e-6  # covers the rounding of the float32 scales and lengths, relative to a score's size


class Index:
    """Searches vectors, none of them zero. It is never changed, so threads can share it."""

    def __init__(self, vectors: Vectors) -> None:
        self._vectors = vectors
        self._codes = np.empty(vectors.shape, np.int8)
        self._measures = np.empty((3, len(vectors)), np.float32)
        self._all = np.arange(len(vectors), dtype=np.int32)
        _quantise(vectors, self._codes, *self._measures)

    @property
    def nbytes(self) -> int:
        return self._codes.nbytes + self._measures.nbytes + self._all.nbytes

    def best(self, query: Array, k: int, metric: str, among: Array | None, excluded: Array) -> tuple[Array, Array]:
        """The k best rows, with ties in row order, and their scores. `among` and `excluded` are sorted rows.

        The Euclidean score is 1 / (1 + squared distance), as in Neo4j's vector index.
        """
        rows = self._all if among is None else among.astype(np.int32)
        query, excluded = query.astype(np.float64), excluded.astype(np.int32)
        found, scores = _best(
            self._vectors, self._codes, *self._measures, rows, excluded, query, METRICS.index(metric), min(k, len(rows))
        )
        if metric == "cosine":
            return found, np.clip(scores, -1, 1)
        return found, scores if metric == "dot" else 1 / (1 - scores)


@kernel(fastmath={"reassoc", "contract", "nnan", "nsz"})
def _quantise(vectors: Vectors, codes: Array, steps: Array, losses: Array, lengths: Array) -> None:
    """Steps and losses are relative to a vector's length."""
    for row in range(len(vectors)):
        vector, code = vectors[row], codes[row]
        largest, square = np.float32(0), 0.0
        for j in range(len(vector)):
            largest = max(largest, abs(vector[j]))
            square += np.float64(vector[j]) ** 2
        step, lost = largest / 127.0, 0.0
        inverse = 1 / step
        for j in range(len(vector)):
            level = np.rint(vector[j] * inverse)
            code[j] = np.int8(level)
            lost += (vector[j] - level * step) ** 2
        length = np.sqrt(square)
        steps[row], losses[row], lengths[row] = step / length, np.sqrt(lost) / length, length


@kernel(fastmath={"reassoc", "contract"})
def _exact(vector: Vectors, query: Array, query_length: float, metric: int) -> float:
    product, square, distance = 0.0, 0.0, 0.0
    for j in range(len(query)):
        x = np.float64(vector[j])
        product += x * query[j]
        square += x * x
        distance += (x - query[j]) ** 2
    if metric == _COSINE:
        return product / (np.sqrt(square) * query_length)
    return product if metric == _DOT else -distance


@kernel()
def _products(codes: Array, rows: Array, query: Array, out: Array) -> None:
    for at in range(len(rows)):
        code = codes[rows[at]]
        total = np.int32(0)
        for j in range(len(query)):
            total = np.int32(total + np.int32(code[j]) * np.int32(query[j]))  # 32 bits, for the widest instructions
        out[at] = total


@kernel()
def _best(
    vectors: Vectors,
    codes: Array,
    steps: Array,
    losses: Array,
    lengths: Array,
    rows: Array,
    excluded: Array,
    query: Array,
    metric: int,
    k: int,
) -> tuple[Array, Array]:
    length = np.sqrt((query * query).sum())
    step = np.abs(query).max() / min(32767, (2**31 - 1) // (127 * len(query)))  # so that no sum overflows
    rounded = np.rint(query / step)
    loss = np.sqrt(((query - rounded * step) ** 2).sum())
    query_code = rounded.astype(np.int16)

    heap = [(0.0, 0)][:0]
    floor = -np.inf
    products = np.empty(_BLOCK, np.int32)
    for start in range(0, len(rows) if k else 0, _BLOCK):
        block = rows[start : start + _BLOCK]
        _products(codes, block, query_code, products)
        for at in range(len(block)):
            row = block[at]
            # The most that the query's product with the row's unit vector can be.
            bound = products[at] * step * steps[row] + (length + loss) * (losses[row] + _SLACK) + loss
            if metric == _COSINE:
                bound /= length
            elif metric == _DOT:
                bound *= lengths[row]
            else:
                own = np.float64(lengths[row])
                bound = 2 * bound * own - (own * own + length * length) * (1 - _SLACK)
            if bound < floor:
                continue
            skip = np.searchsorted(excluded, row)
            if skip < len(excluded) and excluded[skip] == row:
                continue
            candidate = (_exact(vectors[row], query, length, metric), -int(row))
            if len(heap) < k:
                heapq.heappush(heap, candidate)
            elif candidate > heap[0]:
                heapq.heapreplace(heap, candidate)
            if len(heap) == k:
                floor = heap[0][0]

    found, scores = np.empty(len(heap), np.int64), np.empty(len(heap))
    for at in range(len(heap) - 1, -1, -1):
        scores[at], negated = heapq.heappop(heap)
        found[at] = -negated
    return found, scores
