"""Skip-gram with negative sampling."""

from typing import Any

import numpy as np

from nrl_graphdb.blocks.draws import below, new_key, stream
from nrl_graphdb.core.arrays import Array, Vectors
from nrl_graphdb.core.jit import kernel
from nrl_graphdb.core.run import Run


def train(corpus: Any, run: Run, *, dimension: int, window: int, negatives: int, rate: float) -> Vectors:
    """A vector for each node of the corpus."""
    generator = run.random(1)
    vectors = (generator.random((corpus.node_count, dimension), dtype=np.float32) - 0.5) / dimension**0.5
    for first in range(0, corpus.count, 256):
        run.progress("training", first / corpus.count)
        walks = np.empty((min(256, corpus.count - first), corpus.length), dtype=np.int32)
        corpus.fill(first, walks)
        _learn(vectors, walks, window, negatives, rate * (1 - first / corpus.count), new_key(generator))
    return vectors


@kernel(fastmath=True)
def _learn(vectors: Array, walks: Array, window: int, negatives: int, rate: float, key: Any) -> None:
    draw = 0
    for walk in walks:
        for at in range(len(walk)):
            draw += 1
            other = at + 1 + below(stream(key, draw), window)
            if other >= len(walk) or walk[other] < 0:
                continue
            for sample in range(negatives + 1):
                draw += 1
                partner = below(stream(key, draw), len(vectors)) if sample else walk[other]
                if partner != walk[at]:
                    a, b = vectors[walk[at]], vectors[partner]
                    score = np.float32(0)
                    for i in range(len(a)):
                        score += a[i] * b[i]
                    pull = np.float32(rate * ((sample == 0) - 1 / (1 + negatives * np.exp(-score))))
                    for i in range(len(a)):
                        a[i], b[i] = a[i] + pull * b[i], b[i] + pull * a[i]
