"""What links say about each node, at three scales: its region, its immediate surroundings, and its contexts."""

import numpy as np
from scipy import sparse

from nrl_graphdb.blocks.factorise import join, sample, whitening
from nrl_graphdb.blocks.products import by_rows, empty, multiply, noise, normalise, stochastic, unit
from nrl_graphdb.core.arrays import Array, Sparse, Vectors
from nrl_graphdb.core.run import Run

PANEL = 64  # columns that go through a sparse product together
MOST_REGIONS = 1024
REGION_CELLS = 2**26  # nodes x regions beyond which a graph gets fewer regions
ROUNDS = 2
FIRST = 1 / 3
NEG = 2
CW = 0.1
LAZY = 1


def contexts(to_context: Sparse, to_node: Sparse, run: Run) -> Vectors:
    """Nodes with the same neighbours get the same row, whether or not they are linked themselves."""
    count = to_context.shape[0]
    vectors = noise(count, min(PANEL, count), run, 3)
    for done in range(ROUNDS):
        run.progress("Comparing neighbours", done / ROUNDS)
        multiply(to_context, multiply(to_node, vectors, run), run, out=vectors)
        vectors = normalise(multiply(vectors, whitening(normalise(vectors, run)[sample(count, run)], run), run), run)
    return vectors


def region_count(nodes: int, rank: int) -> int:
    return min(nodes, MOST_REGIONS, max(256, 2 * rank, REGION_CELLS // nodes // PANEL * PANEL))


def find_regions(vectors: Vectors, degrees: Array, count: int, run: Run) -> Array:
    """The region of each node, by cosine k-means from centres drawn by degree. Nodes without links get any."""
    if np.count_nonzero(degrees) <= count:
        return np.maximum(np.cumsum(degrees > 0) - 1, 0)

    def nearest(points: Vectors, centres: Vectors) -> Array:
        return np.concatenate(by_rows(lambda rows: (points[rows] @ centres.T).argmax(axis=1), len(points), count, run))

    centres = vectors[run.random(4).choice(len(vectors), count, replace=False, p=degrees / degrees.sum())]
    points = vectors[sample(len(vectors), run)]
    members = (np.ones(len(points), np.float32), (nearest(points, centres), np.arange(len(points))))
    centres += sparse.csr_array(members, shape=(count, len(points))) @ points
    return np.unique(nearest(vectors, unit(centres)), return_inverse=True)[1]


def regional(step: Sparse, strengths: Array, regions: Array, rank: int, run: Run) -> Vectors:
    """DeepWalk's matrix (Qiu et al., 2018) with regions in place of context nodes, reduced to `rank` columns."""
    return join([(1, normalise(_visits(step, strengths, regions, run), run))], rank, run)


def _visits(step: Sparse, strengths: Array, regions: Array, run: Run) -> Vectors:
    """The log of how much more often than by chance a walk from each node visits each region."""
    nodes, count = len(regions), regions.max() + 1
    shares = np.maximum(np.bincount(regions, strengths) / strengths.sum(), 1e-12)
    emphasis = (shares**CW).astype(np.float32)
    window = _window(np.diff(step.indptr))
    out = empty(nodes, count)
    here, there = empty(nodes, min(PANEL, count)), empty(nodes, min(PANEL, count))
    for first in range(0, count, PANEL):
        panel = slice(first, min(first + PANEL, count))
        members = np.flatnonzero((regions >= panel.start) & (regions < panel.stop))
        cells, arrivals = members * here.shape[1] + regions[members] - first, NEG / shares[regions[members]]
        here.fill(0)
        for done, weight in enumerate(window[::-1]):  # Horner's rule
            run.progress("Following links", (first + (panel.stop - first) * done / len(window)) / count)
            here.reshape(-1)[cells] += (weight * arrivals).astype(np.float32)
            here, there = multiply(step, here, run, out=there), here

        def finish(rows: slice, panel: slice = panel, ratios: Vectors = here) -> None:
            logs = np.log(np.maximum(ratios[rows], 1))[:, : panel.stop - panel.start]
            np.multiply(logs, emphasis[panel], out=out[rows, panel])

        by_rows(finish, nodes, PANEL, run)
    return out


def _window(degrees: Array) -> Array:
    """The weight of each step. Walks go a little further than the typical distance between two nodes."""
    linked = degrees[degrees > 0]
    distance = np.log(len(linked)) / max(np.log(linked).mean(), 0.1)
    weights = np.ones(int(np.clip(round(1.4 * distance), 4, 10)))
    weights[0] = FIRST  # single links are the noisiest evidence
    return weights / weights.sum()


def locality(step: Sparse, strengths: Array) -> float:
    """The chance that a walk is back after two steps: high where few neighbours make up a node's whole world."""
    degrees = np.diff(step.indptr)
    returns = np.square(step.data, dtype=np.float64) * np.repeat(strengths, degrees) / strengths[step.indices]
    return float(min(returns.sum() / np.count_nonzero(degrees), 1))


def add_local(step: Sparse, weight: float, out: Vectors, run: Run) -> None:
    """Add a random projection of where walks are after two and three steps. It tells apart the nodes of a region."""
    count, width = out.shape
    for first in range(0, width, PANEL):
        run.progress("Adding local detail", first / width)
        panel = out[:, first : first + PANEL]
        spare = noise(count, panel.shape[1], run, 5, first)
        near = multiply(step, multiply(step, spare, run), run, out=spare)
        far = multiply(step, near, run)
        scale = np.float32(weight * np.sqrt(panel.shape[1] / width))

        def add(rows: slice, panel: Vectors = panel, near: Vectors = near, far: Vectors = far, scale=scale) -> None:
            panel[rows] += scale * unit(unit(near[rows]) + unit(far[rows]))

        by_rows(add, count, PANEL, run)


def smooth(strengths: Sparse, vectors: Vectors, sign: int, run: Run) -> Vectors:
    """Personalised PageRank over `vectors`. With a sign of -1 a node is told by what its neighbours are not."""
    count, degrees = len(vectors), np.diff(strengths.indptr)
    step = stochastic(strengths)
    step.data *= np.repeat(sign * 0.9 * degrees / (degrees + 1), degrees).astype(np.float32)
    step = step + sparse.diags_array((0.9 / (degrees + 1)).astype(np.float32))
    here, there = empty(*vectors.shape), empty(*vectors.shape)
    np.multiply(vectors, 10, out=here)
    for done in range(10):
        run.progress("Spreading attributes", done / 10)
        here, there = multiply(step, here, run, out=there), here
        by_rows(lambda rows, here=here: np.add(here[rows], vectors[rows], out=here[rows]), count, here.shape[1], run)
    return normalise(here, run)
