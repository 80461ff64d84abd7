"""Jobs that time `nrl.topK` from a driver. `benchmarks.walks` runs them."""

import statistics
import time

import numpy as np
from sklearn.preprocessing import normalize

from benchmarks import database
from benchmarks.measuring import PeakMemory
from benchmarks.report import Report, duration
from nrl_graphdb.core.arrays import Array
from nrl_graphdb.core.errors import size

_K, _QUERIES = 10, 300
_WARM_UP = 2000  # queries, so that the JVM has compiled the index's code
_OURS = "MATCH (n:Node {row: $row}) CALL nrl.topK(n, $k) YIELD node, score RETURN node.row, score"
_NATIVE = """
MATCH (n:Node {row: $row}) CALL db.index.vector.queryNodes('native', $k + 1, n.nrlEmbedding) YIELD node, score
WHERE node <> n RETURN node.row, score LIMIT $k
"""
_INDEX = """
CREATE VECTOR INDEX native FOR (n:Node) ON n.nrlEmbedding
OPTIONS {indexConfig: {`vector.dimensions`: 128, `vector.similarity_function`: 'cosine'}}
"""
_ROUNDING = 1e-6  # cosines closer than this are a tie in 32-bit floats


def top_k(report: Report) -> None:
    """Both sides search the same stored vectors from the same nodes, after other queries to warm up."""
    name = report.graph("com-dblp")
    with database.holding(name) as server:
        with database.running(server) as db:
            db.embed("deepwalk", walksPerNode=1)
            vectors = normalize(db.vectors("nrlEmbedding").astype(np.float64))
        sources = np.random.default_rng(0).choice(np.flatnonzero(vectors.any(axis=1)), _WARM_UP + _QUERIES)
        with database.running(server) as db:
            ours, our_recall, our_memory = _ask(db, _OURS, sources, vectors)
            db.rows(_INDEX)
            db.rows("CALL db.awaitIndexes(3600)")
        with database.running(server) as db:
            native, native_recall, native_memory = _ask(db, _NATIVE, sources, vectors)
    job = f"topK, {name}"
    report.faster(job, ours, "vector index", native, 1, "median time")
    report.add(job, "recall", f"{our_recall:.4f}", f"vector index {native_recall:.4f}", "exact", our_recall == 1)
    report.add(job, "peak memory, whole server", size(our_memory.total), f"vector index {size(native_memory.total)}")


def first_top_k(report: Report) -> None:
    """From the moment that `nrl server start` returns; the slowest of three restarts counts."""
    name, times, peak = report.graph("blogcatalog"), [], 0
    with database.holding(name) as server:
        with database.running(server) as db:
            db.embed("deepwalk")
        for row in range(3):
            with database.running(server) as db, db.memory() as memory:
                seconds, found = _one(db, _OURS, row)
            assert len(found) == _K
            times.append(seconds)
            peak = max(peak, memory.descendants)
    job = f"first topK after a restart, {name}"
    report.add(job, "time, slowest of 3", duration(max(times)), target="under 3 s", met=max(times) < 3)
    report.add(job, "peak memory, engine and worker", size(peak))


def _ask(db: database.Running, query: str, sources: Array, vectors: Array) -> tuple[float, float, PeakMemory]:
    """The median time, the share of the true best that were found, and the memory."""
    with db.memory() as memory:
        answers = [_one(db, query, int(source)) for source in sources][_WARM_UP:]
    right = 0
    for source, (_, found) in zip(sources[_WARM_UP:], answers, strict=True):
        cosines = vectors @ vectors[source]
        cosines[source] = -np.inf
        right += int((cosines[list(set(found))] >= np.partition(cosines, -_K)[-_K] - _ROUNDING).sum())
    return statistics.median(seconds for seconds, _ in answers), right / (_K * _QUERIES), memory


def _one(db: database.Running, query: str, row: int) -> tuple[float, list[int]]:
    start = time.perf_counter()
    records = db.rows(query, row=row, k=_K)
    return time.perf_counter() - start, [record[0] for record in records]
