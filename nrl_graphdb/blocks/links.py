"""A graph's relationships as the matrices that walks follow, with every type of relationship given a say."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from nrl_graphdb.blocks.products import stochastic
from nrl_graphdb.core.arrays import Array, Sparse
from nrl_graphdb.core.graph import Graph

FAINTEST = 1e-200  # a share of the heaviest weight that still survives scaling and sums
BALANCE = 1.0
CONTEXTS = 4  # pairs of role and neighbour for each node, beyond which some share a column


def type_scales(graph: Graph) -> Array:
    """For each type, one over the number of such relationships at a node that has any, so that none is drowned."""
    if graph.types is None:
        return np.ones(1)
    links = graph.sources != graph.targets
    types, count = np.tile(graph.types[links], 2), len(graph.type_names)
    ends = np.concatenate([graph.sources[links], graph.targets[links]])
    holders = np.diff(sparse.csr_array((np.ones(len(ends), np.bool_), (types, ends)), (count, graph.node_count)).indptr)
    return (holders.clip(min=1) / np.bincount(types, minlength=count).clip(min=1)) ** BALANCE


@dataclass(frozen=True, eq=False)
class Links:
    graph: Graph
    scales: Array  # of each type

    @cached_property
    def weights(self) -> Array | None:
        weights, types = self.graph.weights, self.graph.types
        if weights is not None and len(weights):
            weights = np.maximum(weights / weights.max(), FAINTEST)
        return weights if types is None else self.scales[types] * (1 if weights is None else weights)

    @cached_property
    def strengths(self) -> Sparse:
        """The symmetric matrix of all links."""
        if self.weights is None and not self.graph.directed:
            return self.graph.adjacency
        return replace(self.graph, weights=self.weights, directed=False).adjacency

    @cached_property
    def degrees(self) -> Array:
        return np.diff(self.strengths.indptr)

    @cached_property
    def totals(self) -> Array:
        """The strength of all of each node's links."""
        return self.strengths.sum(axis=1)

    @cached_property
    def step(self) -> Sparse:
        """The chances of one step of a walk."""
        return stochastic(self.strengths)

    @property
    def varied(self) -> bool:
        """Whether links differ in role: by their type, or by which end a node is at."""
        types = self.graph.types
        return bool(self.strengths.nnz) and (self.graph.directed or (types is not None and np.ptp(types) > 0))

    def by_role(self) -> tuple[Sparse, Sparse]:
        """Two matrices with a row for each node: its links by role, and its links by both role and neighbour."""
        graph, count = self.graph, self.graph.node_count
        links = np.flatnonzero(graph.sources != graph.targets)
        nodes = np.concatenate([graph.sources[links], graph.targets[links]])
        roles = (
            np.zeros(len(nodes), np.int64) if graph.types is None else np.tile(graph.types[links], 2).astype(np.int64)
        )
        if graph.directed:
            roles = 2 * roles + (np.arange(len(nodes)) >= len(links))
        pairs = np.unique(roles * count + np.roll(nodes, len(links)), return_inverse=True)[1] % (CONTEXTS * count)
        weights = np.ones(len(nodes)) if self.weights is None else np.tile(self.weights[links], 2)
        # A float sum depends on the order of its terms, and the order of the relationships must not matter.
        order = slice(None) if graph.weights is None else np.argsort(weights)

        def matrix(columns: Array) -> Sparse:
            return sparse.csr_array((weights[order], (nodes[order], columns[order])), shape=(count, columns.max() + 1))

        return matrix(roles), matrix(pairs)
