"""DeepWalk."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from nrl_graphdb.core.algorithm import Algorithm, register
from nrl_graphdb.core.embedding import Embedding
from nrl_graphdb.core.graph import Graph
from nrl_graphdb.core.params import param
from nrl_graphdb.core.run import Run

if TYPE_CHECKING:
    from nrl_graphdb.blocks.skipgram import SkipGram


@register("deepwalk")
@dataclass(frozen=True, kw_only=True)
class DeepWalk(Algorithm):
    """Nodes that keep meeting on short random walks get similar vectors.

    Perozzi, Al-Rfou and Skiena, KDD 2014. Time grows with nodes x walks x length x window x dimension.
    """

    walks_per_node: int = param(10, "More walks give steadier vectors.", at_least=1, at_most=100_000)
    walk_length: int = param(80, "Nodes per walk, counting the start.", at_least=2, at_most=10_000)
    window_size: int = param(10, "Steps to each side that still count as meeting.", at_least=1, at_most=1_000)
    negative_sampling_rate: int = param(
        5, "Random pairs pushed apart for each pair that meets.", at_least=1, at_most=1_000
    )
    initial_learning_rate: float = param(
        0.025, "Size of the first updates; it falls to zero during training.", above=0, at_most=10
    )

    def biases(self) -> dict[str, float]:
        """How a step depends on the one before it."""
        return {}

    def fit(self, graph: Graph, run: Run) -> Embedding:
        from nrl_graphdb.blocks.walks import RandomWalks

        walks = RandomWalks(
            graph.adjacency, run, per_node=self.walks_per_node, length=self.walk_length, **self.biases()
        )
        embedding = Embedding(graph.node_ids, self.skip_gram().train(walks, run))
        if embedding.embedded().all():
            return embedding
        return Embedding(graph.node_ids, self.infer(graph, embedding))  # for sinks that no walk reached

    def skip_gram(self) -> "SkipGram":
        from nrl_graphdb.blocks.skipgram import SkipGram

        return SkipGram(
            dimension=self.embedding_dimension,
            window=self.window_size,
            negatives=self.negative_sampling_rate,
            rate=self.initial_learning_rate,
        )
