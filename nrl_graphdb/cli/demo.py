"""nrl demo: from nothing to similar nodes, in a server of its own."""

import shlex
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nrl_graphdb.server.local import LocalServer, Status

_LOAD = """
UNWIND $links AS link
MERGE (a:Character {name: link[0]})
MERGE (b:Character {name: link[1]})
MERGE (a)-[r:APPEARS_WITH]->(b) ON CREATE SET r.chapters = link[2]
"""
_QUERY = "MATCH (c:Character {name: 'Cosette'}) CALL nrl.topK(c, 5) YIELD node, score RETURN node.name AS name, score"


def demo() -> None:
    """Start a separate local Neo4j, embed the characters of Les Misérables and show who resembles whom."""
    import neo4j
    import networkx as nx
    from rich.console import Console

    from nrl_graphdb.api.database import connect
    from nrl_graphdb.cli.output import show
    from nrl_graphdb.server.local import LocalServer, demo_home, program

    server = LocalServer(demo_home())
    print("Starting a Neo4j for the demo. The first start also fetches it and compiles the kernels.", flush=True)
    with Console(stderr=True).status("Starting"):
        found = _start(server)

    graph = nx.les_miserables_graph()
    uri, auth = server.connection()
    with neo4j.GraphDatabase.driver(uri, auth=auth) as driver, connect(driver, database="neo4j") as db:
        driver.execute_query(_LOAD, links=list(graph.edges(data="weight")))
        print(f"Loaded Les Misérables: {len(graph)} characters, linked when they share a chapter.")
        if "nrlEmbedding" in set(db.models()["model"]):
            print("They have vectors from an earlier run.")
        else:
            db.embed("deepwalk", node_labels=["Character"], relationship_weight_property="chapters")
            print("Gave each a vector with nrl.embed('deepwalk').")
        print("\nThe characters most like Valjean, and like the student Enjolras:")
        show(db.top_k(["Valjean", "Enjolras"], 5, key_property="name"), False)

    print(f"\nOpen Neo4j Browser at {found.browser} and connect to {uri} as {found.user}.")
    print(f"  The password:     cat {shlex.quote(str(found.password_file))}")
    print(f"  A query to try:   {_QUERY}")
    from_shell = [program(), "topk", "Character:name=Marius", "--home", str(server.home), "--database", "neo4j"]
    print(f"  From the shell:   {shlex.join(from_shell)}")
    print(f"  Stop the server:  {server.command('stop')}")
    print(f"  Start it again:   {shlex.quote(program())} demo")


def _start(server: "LocalServer") -> "Status":
    from nrl_graphdb.server import ports

    if server.status().pid:
        return server.start()
    usual = server.choices()
    free = ports.is_free(usual.bolt_port) and ports.is_free(usual.http_port)
    bolt_port, http_port = (usual.bolt_port, usual.http_port) if free else ports.unused(2)
    return server.start(bolt_port, http_port)
