"""Exact nearest neighbours at the cost of scanning four bits for each float.

Each unit vector is rounded to 16 levels a dimension, and the length of what the rounding lost is kept. By
Cauchy-Schwarz that bounds its true score from above, so only rows whose bound reaches the k-th best so far are scored
from their floats.
"""

import heapq
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from nrl_graphdb.core.arrays import Array, Mask, Vectors
from nrl_graphdb.core.jit import kernel

METRICS = ("cosine", "dot", "euclidean")
_COSINE, _DOT = 0, 1
_BLOCK = 256  # rows whose codes lie side by side, one in each lane of the processor's vectors
_GROUP = 32  # words of four dimensions whose products add up in 16 bits
_MIDDLE = 7.5  # of the levels 0 to 15
_NEVER = np.finfo(np.float32).min  # the bound of a row that is left out
_WORTH_A_THREAD = 2**22  # bytes of codes
_HELPERS = ThreadPoolExecutor(thread_name_prefix="nrl-search")  # kept, since starting a thread costs what it saves
_SAMPLE = 1024
_SLACK = 1e-4  # keeps a bound above its score despite float32 arithmetic; relative to a score's size


class Index:
    """Searches vectors, none of them zero. It is never changed, so threads can share it."""

    def __init__(self, vectors: Vectors) -> None:
        count, dimension = vectors.shape
        blocks, words = -(-count // _BLOCK), -(-dimension // 4)
        self._vectors = vectors
        # Levels are spent on how unit vectors differ from their mean, in proportion to each dimension's spread.
        sample = vectors[:: max(1, count // _SAMPLE)].astype(np.float64) if count else np.ones((1, dimension))
        sample /= np.linalg.norm(sample, axis=1, keepdims=True)
        self._centre, self._spreads = sample.mean(axis=0), sample.std(axis=0) + 1e-3 / np.sqrt(dimension)
        self._codes = np.zeros((blocks, words, _BLOCK), np.uint16)
        self._measures = np.ones((blocks, 4, _BLOCK), np.float32)
        _quantise(vectors, self._centre, self._spreads, self._codes, self._measures)

    def best(
        self, query: Array, k: int, metric: str, among: Array | None, excluded: Array, threads: int = 1
    ) -> tuple[Array, Array]:
        """The k best of the rows `among` (None for all) but `excluded`, with ties in row order, and their scores.

        The Euclidean score is 1 / (1 + squared distance), as in Neo4j's vector index.
        """
        allowed = np.zeros(len(self._codes) * _BLOCK, np.bool_)
        allowed[slice(len(self._vectors)) if among is None else among] = True
        allowed[excluded] = False
        lanes, query, code = allowed.reshape(-1, _BLOCK), query.astype(np.float64), METRICS.index(metric)
        bounds, highest = np.empty(lanes.shape, np.float32), np.empty(len(lanes), np.float32)

        def scan(part: slice) -> None:
            index = self._centre, self._spreads, self._codes[part], self._measures[part]
            _bound(*index, lanes[part], query, code, bounds[part], highest[part])

        shares = max(1, min(threads, self._codes.nbytes // _WORTH_A_THREAD))
        own, *others = (slice(len(lanes) * n // shares, len(lanes) * (n + 1) // shares) for n in range(shares))
        helped = [_HELPERS.submit(scan, part) for part in others]
        scan(own)
        for future in helped:
            future.result()
        return _best(self._vectors, bounds, highest, query, code, k)


@kernel(fastmath={"reassoc", "contract", "nnan", "nsz", "arcp"})
def _quantise(vectors: Vectors, centre: Array, spreads: Array, codes: Array, measures: Array) -> None:
    """A row's measures are its step between levels, what rounding lost, its code's length, and its own length."""
    dimension = vectors.shape[1]
    scaled, levels, inverses = np.empty(dimension), np.zeros(4 * codes.shape[1], np.uint16), 1 / spreads
    for row in range(len(vectors)):
        vector, (block, lane) = vectors[row], divmod(row, _BLOCK)
        length, square, fourth = 0.0, 0.0, 0.0
        for j in range(dimension):
            length += np.float64(vector[j]) ** 2
        length = np.sqrt(length)
        for j in range(dimension):
            scaled[j] = (vector[j] / length - centre[j]) * inverses[j]
            square += scaled[j] ** 2
            fourth += scaled[j] ** 4
        # The best step for normal values is a third of their deviation; this widens it for heavier tails.
        step = max(0.19 * np.sqrt(fourth / (square + 1e-30)), 1e-9)
        lost, size = 0.0, 0.0
        for j in range(dimension):
            level = min(max(np.floor(scaled[j] / step + 8), 0.0), 15.0)
            levels[j] = np.uint16(level)
            lost += ((scaled[j] - (level - _MIDDLE) * step) * spreads[j]) ** 2
            size += ((level - _MIDDLE) * step) ** 2
        for word in range(codes.shape[1]):
            a, b, c, d = levels[4 * word], levels[4 * word + 1], levels[4 * word + 2], levels[4 * word + 3]
            codes[block, word, lane] = a | b << 4 | c << 8 | d << 12
        measures[block, 0, lane], measures[block, 1, lane] = step, np.sqrt(lost)
        measures[block, 2, lane], measures[block, 3, lane] = np.sqrt(size), length


@kernel()
def _rounded(query: Array, words: int) -> tuple[Array, Array, Any, Any, float]:
    """Whole-number factors, what each group's sum starts from, their step, what rounding lost, and half their sum."""
    padded = np.zeros(4 * words)
    padded[: len(query)] = query
    heaviest = 0.0
    for first in range(0, len(padded), 4 * _GROUP):
        heaviest = max(heaviest, np.abs(padded[first : first + 4 * _GROUP]).sum())
    step = heaviest / (32767 // 8 - 2 * _GROUP)  # levels reach 8 from their middle, and rounding adds up to a half
    whole = np.rint(padded / step).astype(np.int64)
    factors, starts = whole.copy(), np.zeros(-(-words // _GROUP), np.int64)
    for j in range(len(whole)):
        starts[j // (4 * _GROUP)] -= 8 * whole[j]
        if j % 4:
            # A shifted word still holds the higher levels, times 16; this takes them out again, modulo 2^16.
            factors[j] -= 16 * whole[j - 1]
    loss = np.sqrt(((padded - whole * step) ** 2).sum())
    return factors.astype(np.uint16), starts.astype(np.uint16), step, loss, whole.sum() / 2


@kernel()
def _add_products(codes: Array, factors: Array, start: int, sums: Array, out: Array) -> None:
    """Add each lane's product of the query with one group of its levels less 8."""
    sums[:] = start
    for word in range(len(codes)):
        a, b, c, d = factors[4 * word], factors[4 * word + 1], factors[4 * word + 2], factors[4 * word + 3]
        for lane in range(_BLOCK):
            code = codes[word, lane]
            sums[lane] += code * a + (code >> 4) * b + (code >> 8) * c + (code >> 12) * d
    for lane in range(_BLOCK):
        out[lane] += np.float32(np.int16(sums[lane]))


@kernel(fastmath={"reassoc", "contract", "nsz", "nnan"})
def _cosine_bounds(centre: Array, spreads: Array, codes: Array, measures: Array, unit: Array, bounds: Array) -> None:
    """The most that each row's cosine with a unit vector can be."""
    factors, starts, step, loss, half = _rounded(unit * spreads, codes.shape[1])
    step, loss, base = np.float32(step), np.float32(loss), np.float32((unit * centre).sum() + _SLACK)
    sums = np.empty(_BLOCK, np.uint16)
    for block in range(len(codes)):
        out, own = bounds[block], measures[block]
        out[:] = half
        for group in range(len(starts)):
            first = group * _GROUP
            _add_products(codes[block, first : first + _GROUP], factors[4 * first :], starts[group], sums, out)
        for lane in range(_BLOCK):
            out[lane] = base + out[lane] * step * own[0, lane] + own[1, lane] + loss * own[2, lane]


@kernel(fastmath={"reassoc", "contract"})
def _exact(vector: Vectors, query: Array, query_length: float, metric: int) -> float:
    product, square, distance = 0.0, 0.0, 0.0
    for j in range(len(query)):
        x = np.float64(vector[j])
        product += x * query[j]
        square += x * x
        distance += (x - query[j]) ** 2
    if metric == _COSINE:
        return min(1.0, max(-1.0, product / (np.sqrt(square) * query_length)))
    return product if metric == _DOT else -distance


@kernel(fastmath={"reassoc", "nsz", "nnan"})
def _score_bounds(bounds: Array, measures: Array, allowed: Mask, length: float, metric: int, highest: Array) -> None:
    """Turn bounds on cosines into bounds on scores, divided by the query's length, and note each block's highest."""
    for block in range(len(bounds)):
        out, sizes, open_lanes, most = bounds[block], measures[block, 3], allowed[block], _NEVER
        if metric == _DOT:
            for lane in range(_BLOCK):
                out[lane] *= sizes[lane]
        elif metric != _COSINE:
            for lane in range(_BLOCK):
                size = np.float64(sizes[lane])
                out[lane] = max(2 * size * out[lane] - (size * size / length + length) * (1 - _SLACK), _NEVER / 2)
        for lane in range(_BLOCK):
            out[lane] = out[lane] if open_lanes[lane] else _NEVER
            most = max(most, out[lane])
        highest[block] = most


@kernel()
def _bound(
    centre: Array,
    spreads: Array,
    codes: Array,
    measures: Array,
    allowed: Mask,
    query: Array,
    metric: int,
    bounds: Array,
    highest: Array,
) -> None:
    length = np.sqrt((query * query).sum())
    _cosine_bounds(centre, spreads, codes, measures, query / length, bounds)
    _score_bounds(bounds, measures, allowed, length, metric, highest)


@kernel()
def _best(vectors: Vectors, bounds: Array, highest: Array, query: Array, metric: int, k: int) -> tuple[Array, Array]:
    length = np.sqrt((query * query).sum())
    heap = [(0.0, 0)][:0]
    floor = float(np.float64(_NEVER))
    for block in np.argsort(-highest):  # the likeliest first, so that the floor rises at once
        if highest[block] <= floor:
            break
        for lane in range(_BLOCK):
            if bounds[block, lane] > floor:
                row = block * _BLOCK + lane
                candidate = (_exact(vectors[row], query, length, metric), -row)
                if len(heap) < k:
                    heapq.heappush(heap, candidate)
                elif candidate > heap[0]:
                    heapq.heapreplace(heap, candidate)
                if len(heap) == k:
                    floor = max(heap[0][0] / (1 if metric == _COSINE else length), floor)

    found, scores = np.empty(len(heap), np.int64), np.empty(len(heap))
    for at in range(len(heap) - 1, -1, -1):
        score, negated = heapq.heappop(heap)
        found[at], scores[at] = -negated, score if metric <= _DOT else 1 / (1 - score)
    return found, scores
