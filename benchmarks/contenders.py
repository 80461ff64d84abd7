"""How each system embeds a graph in memory. `in_memory.py` runs this in the system's own environment.

Each function prepares the system's input, which is not timed, and returns the time and the vectors in row order.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from benchmarks.measuring import THREADS, timed

DIMENSION, WALKS, LENGTH, WINDOW, NEGATIVES, BIAS = 128, 10, 80, 10, 5, 0.25


def nrl(links: Any, method: str, folder: Path) -> tuple[float, Any]:
    import nrl_graphdb

    walks = {"walks_per_node": WALKS, "walk_length": LENGTH, "window_size": WINDOW, "negative_sampling_rate": NEGATIVES}
    own = {"auto": {}, "deepwalk": walks, "node2vec": walks | {"return_factor": BIAS, "in_out_factor": BIAS}}[method]
    run = timed(lambda: nrl_graphdb.embed(links, method, embedding_dimension=DIMENSION, concurrency=THREADS, **own))
    return run.seconds, run.result.vectors


def gensim(links: Any, method: str, folder: Path) -> tuple[float, Any]:
    """Skip-gram from a corpus file, its fastest way. The walks are made for it, outside its time."""
    from gensim.models import Word2Vec

    random, degrees = np.random.default_rng(42), np.diff(links.indptr)
    for round_ in range(WALKS):
        steps = [random.permutation(np.flatnonzero(degrees))]
        for _ in range(LENGTH - 1):
            steps.append(links.indices[links.indptr[steps[-1]] + random.integers(degrees[steps[-1]])])
        if round_ == 0:
            np.savetxt(folder / "few.txt", np.transpose(steps), fmt="%d")
        with (folder / "all.txt").open("a") as corpus:
            np.savetxt(corpus, np.transpose(steps), fmt="%d")

    def train(corpus: str) -> Any:
        settings = {"vector_size": DIMENSION, "window": WINDOW, "negative": NEGATIVES, "sg": 1, "epochs": 1}
        return Word2Vec(corpus_file=str(folder / corpus), min_count=0, workers=THREADS, seed=42, **settings).wv

    run = timed(lambda: train("all.txt"), warm_up=lambda: train("few.txt"))
    return run.seconds, _in_row_order(links, run.result.index_to_key, run.result.vectors)


def pecanpy(links: Any, method: str, folder: Path) -> tuple[float, Any]:
    """SparseOTF is the mode that PecanPy recommends for biased walks at blogcatalog's size and density."""
    from pecanpy.pecanpy import SparseOTF

    graph = SparseOTF(p=BIAS, q=BIAS, workers=THREADS, random_state=42)
    graph.read_npz(str(folder / "graph.npz"), weighted=False, implicit_ids=True)
    run = timed(
        lambda: graph.embed(dim=DIMENSION, num_walks=WALKS, walk_length=LENGTH, window_size=WINDOW),
        warm_up=lambda: graph.embed(dim=DIMENSION, num_walks=1, walk_length=5),
    )
    return run.seconds, run.result


def pycleora(links: Any, method: str, folder: Path) -> tuple[float, Any]:
    """Its defaults at our dimension. Building its matrix is outside its time."""
    import pycleora

    pairs = zip(*scipy.sparse.triu(links).nonzero(), strict=True)
    graph = pycleora.SparseMatrix.from_iterator((f"{a} {b}" for a, b in pairs), "complex::reflexive::node")
    run = timed(lambda: pycleora.embed(graph, feature_dim=DIMENSION, num_workers=THREADS))
    return run.seconds, _in_row_order(links, graph.entity_ids, run.result)


def _in_row_order(links: Any, names: list[str], vectors: Any) -> Any:
    ordered = np.zeros((links.shape[0], DIMENSION), np.float32)
    ordered[[int(name) for name in names]] = vectors
    return ordered


if __name__ == "__main__":
    system, method, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    contender = {each.__name__: each for each in (nrl, gensim, pecanpy, pycleora)}[system]
    seconds, vectors = contender(scipy.sparse.load_npz(folder / "graph.npz"), method, folder)
    np.savez(folder / "result.npz", seconds=seconds, vectors=vectors)
