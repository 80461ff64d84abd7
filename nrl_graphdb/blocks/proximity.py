"""What walks along the links say about each node: its region, its immediate surroundings and its contexts."""

import numpy as np
from scipy import sparse

from nrl_graphdb.blocks.factorise import eigen, join, sample, whitening
from nrl_graphdb.blocks.links import Links, stochastic
from nrl_graphdb.blocks.products import along, by_rows, empty, gram, multiply, noise, normalise, unit
from nrl_graphdb.core.arrays import Array, Sparse, Vectors
from nrl_graphdb.core.run import Run

PANEL = 64  # columns that go through a sparse product together
MOST_STEPS = 10
FAR = 0.5  # a region that is visited less than this share of chance is simply far away
STRAY = 0.05  # a link whose degrees multiply to this share of the squared mean degree counts half
CLIQUE = 0.4  # the cosine of a link's ends beyond which it lies within a clique
REPEAT = 5.0  # how fast the log of its weight falls beyond that
MANY = 32  # the degree at which half of that fall applies
RETURNS = 0.7  # what walks that come straight back add to the variance of detail, beside shared neighbours
DAMPING = 0.9
FAINT = 1 / 64  # a direction with a smaller share of the smoothed attributes is mostly noise


def contexts(to_context: Sparse, to_node: Sparse, rounds: int, run: Run) -> Vectors:
    """Nodes with the same neighbours get the same row, whether or not they are linked themselves."""
    count = to_context.shape[0]
    vectors = noise(count, min(PANEL, count), run, 3)
    for done in range(rounds):
        run.progress("Comparing neighbours", done / rounds)
        vectors = _whitened(vectors, run) if done else vectors
        normalise(multiply(to_context, multiply(to_node, vectors, run), run, out=vectors), run)
    return vectors


def _whitened(vectors: Vectors, run: Run) -> Vectors:
    return normalise(multiply(vectors, whitening(vectors[sample(len(vectors), run)], run), run), run)


def _likeness(links: Links, run: Run) -> Vectors:
    """A first, rough vector for each node. Nodes whose walks end in the same places get similar ones."""
    return _whitened(contexts(links.step, links.step, len(_window(links)) // 2, run), run)


def _find_regions(links: Links, alike: Vectors, count: int, run: Run) -> Array:
    """The region of each node, by cosine k-means from centres drawn by degree. Nodes without links get any."""
    degrees = links.degrees
    if np.count_nonzero(degrees) <= count:
        return np.maximum(np.cumsum(degrees > 0) - 1, 0)

    def nearest(points: Vectors, centres: Vectors) -> Array:
        run.progress("Finding regions", 0.5 * (points is vectors))
        return np.concatenate(by_rows(lambda rows: (points[rows] @ centres.T).argmax(axis=1), len(points), count, run))

    vectors = multiply(links.step, alike, run)
    by_rows(lambda rows: unit(np.add(vectors[rows], alike[rows] / 2, out=vectors[rows])), len(vectors), PANEL, run)
    centres = vectors[run.random(4).choice(len(vectors), count, replace=False, p=degrees / degrees.sum())]
    points = vectors[sample(len(vectors), run)]
    members = (np.ones(len(points), np.float32), (nearest(points, centres), np.arange(len(points))))
    centres += sparse.csr_array(members, shape=(count, len(points))) @ points
    return np.unique(nearest(vectors, unit(centres)), return_inverse=True)[1]


def regional(links: Links, regions: int, rank: int, run: Run) -> Vectors:
    """DeepWalk's matrix (Qiu et al., 2018) with regions in place of context nodes, reduced to `rank` columns."""
    alike = _likeness(links, run)
    homes, (step, totals) = _find_regions(links, alike, regions, run), _credible(links, alike, run)
    del alike
    return join([(1, normalise(_visits(links, step, totals, homes, run), run))], rank, run, loud=0.05)


def _visits(links: Links, step: Sparse, totals: Array, regions: Array, run: Run) -> Vectors:
    """The log of how much more often than by chance a walk from each node visits each region."""
    nodes, count = len(regions), int(regions.max()) + 1
    shares = np.maximum(np.bincount(regions, totals) / totals.sum(), 1e-12)
    emphasis, window, width = (shares**0.1).astype(np.float32), _window(links), min(PANEL, count)
    out, here, there = empty(nodes, count), empty(nodes, width), empty(nodes, width)

    def keep_logs(rows: slice) -> None:
        logs = np.log(np.maximum(here[rows] / far, 1))
        np.multiply(logs[:, : last - first], emphasis[first:last], out=out[rows, first:last])

    for first in range(0, count, width):
        last = min(first + width, count)
        members = np.flatnonzero((regions >= first) & (regions < last))
        cells = members * width + regions[members] - first
        arrivals = (1 / shares[regions[members]]).astype(np.float32)
        here.fill(0)
        for done, weight in enumerate(window[::-1].tolist()):  # Horner's rule
            run.progress("Following links", (first + (last - first) * done / len(window)) / count)
            here.reshape(-1)[cells] += weight * arrivals
            here, there = multiply(step, here, run, out=there), here
        if not first:
            far = _far(here, links, count, run)
        by_rows(keep_logs, nodes, width, run)
    return out


def _far(ratios: Vectors, links: Links, regions: int, run: Run) -> np.float32:
    """Where regions are large and walks stay near home, even rare visits say where a node is."""
    linked = np.flatnonzero(links.degrees)
    rare = np.quantile(ratios[linked[sample(len(linked), run, 512)]], 0.25)
    return np.float32(min(max(rare, 2 * (regions / len(linked)) ** 0.5), FAR))


def _credible(links: Links, alike: Vectors, run: Run) -> tuple[Sparse, Array]:
    """The step and the totals once each link counts by how much it tells.

    Wrong links mostly land between marginal nodes. Those within a large clique repeat each other, and would keep
    walks from the wider community.
    """
    degrees, strengths = links.degrees, links.strengths
    sizes = (degrees / degrees[degrees > 0].mean()).astype(np.float32)
    crowded = (1 - 1 / (1 + (degrees / MANY) ** 4)).astype(np.float32)
    trust = np.repeat(sizes, degrees) * sizes[strengths.indices]
    trust /= trust + STRAY
    trust *= np.exp(
        np.minimum(np.repeat(crowded, degrees), crowded[strengths.indices])
        * (REPEAT * (CLIQUE - along(strengths, alike, run)).clip(max=0))
    )
    credible = sparse.csr_array((strengths.data * trust, strengths.indices, strengths.indptr), shape=strengths.shape)
    return stochastic(credible), credible.sum(axis=1)


def _window(links: Links) -> Array:
    """The weight of each step. Walks go a little further than the typical distance between two nodes."""
    distance = np.log(np.count_nonzero(links.degrees)) / np.log(max(links.typical_degree, 1.1))
    weights = np.ones(int(np.clip(round(1.4 * distance), 4, MOST_STEPS)))
    weights[0] = 1 / 3  # single links are the noisiest evidence
    return weights / weights.sum()


def add_detail(links: Links, weight: float, out: Vectors, run: Run) -> None:
    """Add a random projection of where walks are after one to three steps. It tells apart the nodes of a region.

    It counts most where walks often come straight back and where linked nodes share neighbours, since a few
    neighbours then make up a node's whole world. Hubs get less of it, which leaves them near to all of their region.
    """
    step, (count, width) = links.step, out.shape
    returns = np.square(step.data) / links.totals[step.indices]
    returns = links.totals @ sparse.csr_array((returns, step.indices, step.indptr), shape=step.shape).sum(axis=1)
    returns = min(float(returns / np.count_nonzero(links.degrees)), 1)
    sizes = (links.degrees.clip(min=1) / links.typical_degree).astype(np.float32)[:, None]
    shares = weight * np.sqrt(2 / (1 + sizes) / max(width, PANEL))

    def add(rows: slice) -> None:
        detail = unit(2 * closure**0.5 * one[rows] + unit(two[rows]) + unit(three[rows]) / 2)
        detail *= shares[rows] * ((RETURNS * returns + closure) * detail.shape[1]) ** 0.5
        out[rows, first : first + PANEL] += detail

    for first in range(0, width, PANEL):
        run.progress("Adding detail", first / width)
        marks = noise(count, min(PANEL, width - first), run, 5, first)
        marks /= np.sqrt(sizes)  # sharing a hub says little
        one = multiply(step, marks, run)
        two = multiply(step, one, run, out=marks)
        three = multiply(step, two, run)
        normalise(one, run)
        if not first:
            closure = _closure(links, one, run)
        by_rows(add, count, PANEL, run)


def _closure(links: Links, neighbours: Vectors, run: Run) -> float:
    """The mean cosine between the projected `neighbours` of a node and those of the nodes that it is linked to."""
    linked = np.flatnonzero(links.degrees)
    rows = linked[sample(len(linked), run, 2048)]
    return max(float(np.vdot(neighbours[rows], multiply(links.step[rows], neighbours, run))) / len(rows), 0)


def smooth(step: Sparse, vectors: Vectors, sign: int, run: Run) -> Vectors:
    """Personalised PageRank over `vectors`. With a sign of -1, a node is told by what its neighbours are not."""
    count, step = len(vectors), _lazy(step, sign)
    here, there = empty(*vectors.shape), empty(*vectors.shape)
    np.divide(vectors, 1 - DAMPING, out=here)

    def restart(rows: slice) -> None:
        here[rows] += vectors[rows]

    for done in range(MOST_STEPS):
        run.progress("Spreading attributes", done / MOST_STEPS)
        here, there = multiply(step, here, run, out=there), here
        by_rows(restart, count, here.shape[1], run)
    # Smoothing leaves much of the directions that neighbours share, and little of noise. Widen that gap.
    values, directions = eigen(gram(normalise(here, run)[sample(count, run)], run))
    gains = values / (values + FAINT * values.sum())
    return normalise(multiply(here, (directions * gains) @ directions.T, run, out=there), run)


def _lazy(step: Sparse, sign: int) -> Sparse:
    """A damped step on which a node counts as one of its own neighbours."""
    degrees = np.diff(step.indptr).astype(np.float32)
    voices = (degrees + 1) ** -0.5  # a hub says less about each of its neighbours
    others = sparse.csr_array((step.data * voices[step.indices], step.indices, step.indptr), shape=step.shape)
    scales = DAMPING / (degrees * others.sum(axis=1) + voices)
    others.data *= np.repeat(sign * degrees * scales, np.diff(step.indptr))
    return others + sparse.diags_array(scales * voices)
