"""node2vec."""

from dataclasses import dataclass

from nrl_graphdb.algorithms.structure.deepwalk import DeepWalk
from nrl_graphdb.core.algorithm import register
from nrl_graphdb.core.params import param


@register("node2vec")
@dataclass(frozen=True, kw_only=True)
class Node2Vec(DeepWalk):
    """DeepWalk with walks that can be told to stay close to home or to roam.

    Grover and Leskovec, KDD 2016. With both factors at 1 it is `deepwalk`, whose departures it shares. Steps have the
    paper's chances but are drawn by rejection, so memory stays linear in the relationships.
    """

    return_factor: float = param(
        1.0, "The paper's p: below 1, walks step back more often.", at_least=1e-6, at_most=1_000_000
    )
    in_out_factor: float = param(
        1.0, "The paper's q: below 1, walks move outward; above 1, they stay close.", at_least=1e-6, at_most=1_000_000
    )

    def biases(self) -> dict[str, float]:
        return {"return_factor": self.return_factor, "in_out_factor": self.in_out_factor}
