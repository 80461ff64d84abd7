"""nrl load beside Cypher's LOAD CSV in batches with an index. Each side gets a new server with a heap of 1 GB."""

import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.database import Running, running
from benchmarks.datasets import DATA
from benchmarks.report import Report, duration, main
from nrl_graphdb.operations.loading import load
from nrl_graphdb.server import ports
from nrl_graphdb.server.local import LocalServer

_ROWS = "LOAD CSV WITH HEADERS FROM $file AS row CALL (row) {{ {} }} IN TRANSACTIONS OF 10000 ROWS"
_NODE = "CREATE (:Node {id: row.id, label: [class IN split(row.label, ';') | toInteger(class)]})"
_LINK = "MATCH (a:Node {id: row.source}) MATCH (b:Node {id: row.target}) CREATE (a)-[:LINK]->(b)"


def against_load_csv(report: Report) -> None:
    name = report.graph("com-dblp")
    (ours, again), graph = _on_a_new_server(name, _ours, times=2)
    (peer,), peers_graph = _on_a_new_server(name, _load_csv, times=1)
    assert graph == peers_graph
    report.faster(f"Loading {name}", ours, "LOAD CSV", peer, times=2)
    report.add(f"Loading {name} again", "time", duration(again))


def _ours(db: Running, folder: Path) -> None:
    load(db.driver, "neo4j", nodes=folder / "nodes.csv.gz", relationships=folder / "edges.csv.gz")


def _load_csv(db: Running, folder: Path) -> None:
    db.rows("CREATE INDEX FOR (n:Node) ON (n.id)")
    db.rows("CALL db.awaitIndexes()")
    db.rows(_ROWS.format(_NODE), file="file:///nodes.csv.gz")
    db.rows(_ROWS.format(_LINK), file="file:///edges.csv.gz")


def _on_a_new_server(name: str, work: Callable[[Running, Path], None], times: int) -> tuple[list[float], list[int]]:
    """The seconds of each run, and the numbers of nodes and relationships after the last."""
    with tempfile.TemporaryDirectory() as home:
        server = LocalServer(Path(home))
        server.start(*ports.unused(2), heap="1g")
        server.stop()  # the next start keeps the heap
        with running(server) as db:
            folder = shutil.copytree(DATA / name, server.home / "import", dirs_exist_ok=True)
            seconds = []
            for _ in range(times):
                start = time.perf_counter()
                work(db, folder)
                seconds.append(time.perf_counter() - start)
            return seconds, list(db.rows("RETURN COUNT { () }, COUNT { ()-->() }")[0])


if __name__ == "__main__":
    main(__doc__, {"load": against_load_csv})
