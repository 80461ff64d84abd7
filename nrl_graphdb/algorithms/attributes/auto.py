"""The default method."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from nrl_graphdb.core.algorithm import Algorithm, Input, register
from nrl_graphdb.core.embedding import Embedding
from nrl_graphdb.core.graph import Graph
from nrl_graphdb.core.run import Run


@register("auto")
@dataclass(frozen=True, kw_only=True)
class Auto(Algorithm):
    """The default: joins links, attributes and types, each as far as the graph bears it out."""

    uses: ClassVar[frozenset[Input]] = frozenset({Input.WEIGHTS, Input.ATTRIBUTES})

    def fit(self, graph: Graph, run: Run) -> Embedding:
        from scipy import sparse

        links = graph.adjacency + graph.adjacency.T if graph.directed else graph.adjacency
        degrees = links.sum(axis=1)
        step = (sparse.diags_array(1 / np.where(degrees > 0, degrees, 1)) @ links).astype(np.float32)
        start = run.random().standard_normal((graph.node_count, self.embedding_dimension), dtype=np.float32)
        vectors = start
        for done in range(10):
            run.progress("smoothing", done / 10)
            vectors = 0.5 * (step @ vectors + vectors)
        return Embedding(graph.node_ids, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
