"""The speed of the default method, and of reading a graph, beside GDS and pycleora. Everyone gets 2 threads."""

from collections.abc import Callable
from typing import Any

import nrl_graphdb as nrl
from benchmarks import comparing, database
from benchmarks.measuring import THREADS, Timed, timed
from benchmarks.report import Report, main


def against_fastrp(report: Report) -> None:
    """The time that each side reports for computing. Memory covers reading and writing too."""
    name = report.graph("com-dblp")
    with database.holding(name) as server:
        with database.running(server) as db:
            with db.memory() as our_memory:
                ours = timed(lambda: db.embed("auto"), reset=db.drop_model, own_seconds=_phase("computeMillis"))
            our_vectors = db.vectors("nrlEmbedding")
        with database.running(server) as db:
            with db.memory() as gds_memory:
                db.project()
                gds = timed(
                    lambda: db.gds("fastRP.write", writeProperty="gdsEmbedding"),
                    reset=lambda: db.remove("gdsEmbedding"),
                    own_seconds=_phase("computeMillis"),
                )
            gds_vectors = db.vectors("gdsEmbedding")
    job = f"nrl.embed('auto'), {name}"
    report.faster(job, ours.seconds, "GDS FastRP", gds.seconds, 1 / 3, "computeMillis")
    our_score, gds_score = comparing.quality(name, our_vectors), comparing.quality(name, gds_vectors)
    comparing.add_quality(report, job, our_score, "GDS FastRP", gds_score, None)
    comparing.add_server_memory(report, job, our_memory, gds_memory, 1.5e9)


def reading(report: Report) -> None:
    """Our readMillis against projectMillis. The method and its size only keep the rest of the call short."""
    name = report.graph("com-dblp")
    with database.holding(name) as server:
        with database.running(server) as db:
            gds = timed(db.project, reset=db.drop_projection, own_seconds=_phase("projectMillis"))
        for way, local, times in (("through the plugin", False, 1 / 2), ("without the plugin", True, 1 / 10)):
            with database.running(server) as db:
                ours = _read(db, local)
            report.faster(f"reading {name} {way}", ours.seconds, "GDS projection", gds.seconds, times, "readMillis")


def _read(db: database.Running, local: bool) -> Timed:
    brief = {"embedding_dimension": 4, "walks_per_node": 1, "walk_length": 2, "concurrency": THREADS}
    with nrl.connect(db.driver, database="neo4j", local=local) as ours:
        return timed(
            lambda: ours.embed("deepwalk", **brief).iloc[0], reset=db.drop_model, own_seconds=_phase("readMillis")
        )


def against_pycleora(report: Report) -> None:
    comparing.without_database(report, "auto", report.graph("blogcatalog"), "pycleora", times=2, floor=0.41)


def _phase(column: str) -> Callable[[Any], float]:
    return lambda row: max(row[column], 1) / 1000  # a tiny graph can take less than the 1 ms that is counted


if __name__ == "__main__":
    main(__doc__, {"fastrp": against_fastrp, "reading": reading, "pycleora": against_pycleora})
