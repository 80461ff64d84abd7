"""The weighted views of a graph's nodes that the default method joins."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from nrl_graphdb.blocks import proximity
from nrl_graphdb.blocks.evidence import weigh
from nrl_graphdb.blocks.factorise import View
from nrl_graphdb.blocks.latent import Latent
from nrl_graphdb.blocks.links import Links
from nrl_graphdb.blocks.products import multiply, normalise, stochastic
from nrl_graphdb.core.arrays import Sparse, Vectors
from nrl_graphdb.core.run import Run

CONTEXT = 0.5
KINDS = 0.3
FLOOR = 0.2
COHERENT = 0.7
OWN = 0.7
SPREAD = 2.0
KIND_RANK = 16


def of_links(links: Links, rank: int, run: Run) -> list[View]:
    """Each node's region, and where links differ in role, its contexts and its mix of roles."""
    if not links.strengths.nnz:
        return []
    step, views = links.step, []
    if links.varied:
        roles, pairs = links.by_role()
        contexts = proximity.contexts(stochastic(pairs), stochastic(pairs.T.tocsr()), run)
        views += [(CONTEXT, contexts), (KINDS, _kinds(stochastic(roles).sqrt(), run))]
        del roles, pairs
    else:
        contexts = proximity.contexts(step, step, run)
    around = multiply(step, contexts, run)
    around *= proximity.LAZY
    around += contexts
    del contexts
    regions = proximity.find_regions(
        normalise(around, run), links.degrees, proximity.region_count(len(around), rank), run
    )
    del around
    return [(1, proximity.regional(step, links.totals, regions, rank, run)), *views]


def of_labels(links: Links, known: Vectors, run: Run) -> list[View]:
    """Each node's labels, if they differ. Labels alone do not give a node a vector, so only `known` nodes count."""
    graph = links.graph
    if graph.labels is None or np.ptp(graph.labels[known]) == 0:
        return []
    columns = {name: column for column, name in enumerate(sorted({name for own in graph.label_sets for name in own}))}
    cells = [(row, columns.get(name, len(columns))) for row, own in enumerate(graph.label_sets) for name in own or [""]]
    sets = sparse.csr_array((np.ones(len(cells)), tuple(np.transpose(cells))))
    vectors = _kinds(stochastic(sets).sqrt()[graph.labels], run)
    vectors[~known] = 0
    return [(KINDS, vectors)]


def _kinds(matrix: Sparse, run: Run) -> Vectors:
    from nrl_graphdb.blocks.factorise import principal, sample

    return normalise(multiply(matrix, principal(matrix[sample(matrix.shape[0], run)], KIND_RANK, run)[1], run), run)


def of_attributes(
    matrices: Mapping[str, Sparse | Vectors], links: Links, rank: int, run: Run
) -> tuple[Latent, list[View]]:
    """Each node's own attributes and, as far as the links bear them out, those of its surroundings."""
    evidence = weigh(matrices, links.strengths, run)
    floor = float(np.clip(3 / np.sqrt(links.graph.node_count), FLOOR, 1))  # a small graph proves little either way
    weights = {name: max(found.linked, COHERENT * found.coherent, floor) for name, found in evidence.items()}
    latent = Latent.fit(matrices, weights, rank, run)
    own = latent.transform(matrices, run)
    linked = max(found.linked for found in evidence.values())
    views = [(OWN, own)]
    if linked:
        sign = -1 if sum(np.clip(found.sign, -1, 1) for found in evidence.values()) < 0 else 1
        views.append((SPREAD * linked, proximity.smooth(links.strengths, own, sign, run)))
    return latent, views
