"""The default method."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from nrl_graphdb.core.algorithm import Algorithm, Input, register
from nrl_graphdb.core.embedding import Embedding
from nrl_graphdb.core.errors import NrlError
from nrl_graphdb.core.graph import Graph
from nrl_graphdb.core.run import Run

LOCAL = 0.9


@register("auto")
@dataclass(frozen=True, kw_only=True)
class Auto(Algorithm):
    """The default: joins links, attributes and types, each as far as the graph bears it out."""

    uses: ClassVar[frozenset[Input]] = frozenset({Input.WEIGHTS, Input.ATTRIBUTES})

    def fit(self, graph: Graph, run: Run) -> Embedding:
        from nrl_graphdb.blocks import factorise, products, proximity, views
        from nrl_graphdb.blocks.links import Links, type_scales

        size = self.embedding_dimension
        rank = min(size, 512)
        links = Links(graph, type_scales(graph))
        known = links.degrees > 0
        found = views.of_links(links, max(rank, 32), run)
        if graph.attributes:
            from nrl_graphdb.blocks.features import FeatureEncoding

            encoding = FeatureEncoding.fit(graph, run)
            if matrices := encoding.transform(graph):
                latent, more = views.of_attributes(matrices, links, int(np.clip(size, 32, 128)), run)
                found += more
                known |= more[0][1].any(axis=1)
        if not found:
            raise NrlError(f"{self.name}: there is nothing to learn from. {' '.join(run.notes)}")
        found += views.of_labels(links, known, run)
        total = np.sqrt(sum(weight**2 for weight, _ in found))
        joined = found[0][1] if len(found) == 1 and found[0][1].shape[1] <= rank else factorise.join(found, rank, run)
        del found
        vectors = joined if joined.shape[1] == size else np.pad(joined, ((0, 0), (0, size - joined.shape[1])))
        if links.strengths.nnz:
            weight = LOCAL * np.sqrt(proximity.locality(links.step, links.totals)) / total
            proximity.add_local(links.step, weight, vectors[:, min(joined.shape[1], size // 2) :], run)
        vectors[known & ~vectors.any(axis=1)] = 1
        return Embedding(graph.node_ids, products.normalise(vectors, run))
