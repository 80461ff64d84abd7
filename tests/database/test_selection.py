import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from neo4j import time

import nrl_graphdb as nrl
from nrl_graphdb import NrlError
from nrl_graphdb.adapter import reading
from nrl_graphdb.adapter.bolt import Connection
from nrl_graphdb.adapter.selection import Selection
from nrl_graphdb.core.graph import Point
from tests.database.helpers import QUICK, make, planted, ring, run, snapshot, stored, top

PAIRS = "MATCH (source)-[r]->(target) RETURN source, target"


def vectors(db, algorithm="deepwalk", **settings):
    frame = db.embed_stream(algorithm, key_property="id", **{**(QUICK if algorithm != "auto" else {}), **settings})
    return {node: vector.tolist() for node, vector in zip(frame["node"], frame["embedding"], strict=True)}


def test_labels_types_and_nodes(db):
    planted(db.driver)
    alone = vectors(db)
    ring(db.driver, 10, label="M:Other", kind="S", first=100)
    run(db.driver, "MATCH (a {id: 0}), (b {id: 100}), (c {id: 80}) CREATE (a)-[:R]->(b), (a)-[:S]->(c)")
    assert vectors(db, node_labels=["N"], relationship_types=["R"]) == alone
    assert vectors(db, nodes=range(90), relationship_types="R") == alone
    assert sorted(vectors(db, node_labels=["M", "Other"])) == list(range(100, 110))
    assert sorted(vectors(db, node_labels=["M"], nodes=[0, 100, 101])) == [100, 101]
    assert len(vectors(db, node_labels=["*"], relationship_types=["*"])) == 100


@pytest.mark.parametrize("algorithm", ["deepwalk", "auto"])
def test_a_key_repeats_results_after_a_reload(db, algorithm):
    pairs = np.random.default_rng(0).integers(0, 1500, (6000, 2))
    results = []
    for seed in (1, 2):
        random = np.random.default_rng(seed)
        run(db.driver, "MATCH (n) DETACH DELETE n")
        run(
            db.driver,
            "UNWIND $keys AS key CREATE (n:$(CASE key % 3 WHEN 0 THEN 'A' ELSE 'B' END) {id: key, kind: 'k' + key % 7})"
            " WITH n ORDER BY n.id WITH collect(n) AS nodes"
            " UNWIND $pairs AS p WITH nodes[p[0]] AS a, nodes[p[1]] AS b, p"
            " CREATE (a)-[:$('T' + p[0] % 2) {w: 0.1 * (p[1] % 5 + 1)}]->(b)",
            keys=random.permutation(1500).tolist(),
            pairs=random.permutation(pairs).tolist(),
        )
        features = ["kind"] if algorithm == "auto" else None
        results.append(vectors(db, algorithm, relationship_weight_property="w", feature_properties=features))
    assert results[0] == results[1]


def test_a_key_must_tell_nodes_apart(db):
    make(db.driver, [(0, 1)])
    make(db.driver, [(0, 1)], label="M")
    assert len(db.embed_stream("deepwalk", key_property="id")) == 4
    run(db.driver, "CREATE (:M {id: 1})")
    with pytest.raises(NrlError, match="both have 1"):
        vectors(db)
    run(db.driver, "CREATE (:M)")
    with pytest.raises(NrlError, match="lacks it"):
        vectors(db)


def test_orientation(db):
    planted(db.driver)
    backwards = "MATCH (target)-->(source) RETURN source, target"
    assert vectors(db, orientation="REVERSE") == vectors(db, orientation="natural", relationship_query=backwards)
    assert vectors(db, orientation="REVERSE") != vectors(db, orientation="NATURAL") != vectors(db)


def test_weights(db):
    make(db.driver, [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5)])
    run(db.driver, "MATCH (a)-[r]->() SET r.w = [null, 2, 0.5, 1e-300, 0][a.id]")
    row = db.embed("deepwalk", relationship_weight_property="w", **QUICK).iloc[0]
    assert row["relationshipCount"] == 4
    assert row["notes"][:2] == [
        "Used a weight of 1 for 1 relationship with no weight.",
        "Left out 1 relationship with a weight of 0.",
    ]
    assert sorted(stored(db.driver)) == [0, 1, 2, 3, 4]
    by_query = vectors(db, relationship_query=f"{PAIRS}, r.w AS weight")
    assert by_query == vectors(db, relationship_weight_property="w") != vectors(db)


@pytest.mark.parametrize(
    ("weight", "shown"),
    [(-2, "w = -2. Negative weights need a signed"), (float("nan"), "w = nan"), ("3", "w = '3'"), ([1], "w = [1]")],
)
def test_a_bad_weight_names_its_relationship(db, weight, shown):
    make(db.driver, [(0, 1), (1, 2)])
    (row,) = run(db.driver, "MATCH ({id: 1})-[r]->() SET r.w = $weight RETURN elementId(r) AS id", weight=weight)
    with pytest.raises(NrlError) as error:
        db.embed("deepwalk", relationship_weight_property="w")
    assert f"(element id {row['id']}) has {shown}" in str(error.value)
    with pytest.raises(NrlError, match="the :LINK relationship from node"):
        db.embed("deepwalk", relationship_query=f"{PAIRS}, r.w AS weight")


@pytest.mark.every_version
def test_a_relationship_query(db):
    planted(db.driver)
    query = (
        "CYPHER 5 runtime=slotted MATCH (source)-[r]->(target) WHERE target.id < $below "
        "AND $day > datetime('2020-01-01') // all of them\n"
        "RETURN source, target, type(r) AS type"
        " UNION ALL MATCH (source {id: 0}) RETURN source, null AS target, 'X' AS type; // the end"
    )
    parameters = {"below": 30, "day": datetime.datetime(2021, 1, 1, tzinfo=ZoneInfo("Europe/Oslo"))}
    assert vectors(db, relationship_query=query, query_parameters=parameters) == vectors(db, nodes=range(30))
    row = db.embed("deepwalk", relationship_query=query, query_parameters=parameters).iloc[0]
    assert row["nodeCount"] == 30
    assert "queryParameters" not in row["configuration"]
    assert "nodes made later will not be placed" in row["notes"][0]


def test_a_long_query_result_arrives_whole(db):
    ring(db.driver, 200)
    everything = "MATCH (source:N), (target:N) RETURN source, target, 1 + source.id AS weight"
    assert db.embed("deepwalk", relationship_query=everything, **QUICK)["relationshipCount"][0] == 200 * 200


@pytest.mark.every_version
@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("MATCH (source)-->(target) SET source.x = 1 RETURN source, target", "it writes"),
        ("MATCH (source)-->(target) CALL (source) { DETACH DELETE source } RETURN source, target", "it writes"),
        (f"LOAD CSV FROM 'file:///none.csv' AS line {PAIRS}", "it uses LOAD CSV"),
        (f"CALL db.labels() YIELD label {PAIRS}", "it uses a procedure"),
        ("SHOW TRANSACTIONS YIELD transactionId AS source, username AS target", "it uses SHOW"),
        ("TERMINATE TRANSACTIONS 'neo4j-transaction-0' YIELD message AS source, username AS target", "TERMINATE"),
        (f"{PAIRS} }} CREATE (:Made) WITH * CALL () {{ RETURN 1 AS one", "relationshipQuery failed: Invalid input"),
        (f"PROFILE {PAIRS}", "cannot start with EXPLAIN or PROFILE"),
        ("MATCH (a)-->(b) RETURN a, b", "but it returns 'a', 'b'"),
        ("MATCH (a)-->(b) RETURN id(a) AS source, id(b) AS target", "not their ids"),
        (f"{PAIRS}, 1 AS type", "a string as 'type'"),
        (f"{PAIRS}, 'heavy' AS weight", "a weight that is no number"),
        (f"{PAIRS}, 1 / source.id AS weight", "relationshipQuery failed: / by zero"),
        (f"{PAIRS} LIMIT 0", "returned no rows"),
    ],
)
def test_a_query_only_reads_the_graph(db, query, message):
    make(db.driver, [(0, 1), (1, 2)])
    before = snapshot(db.driver)
    with pytest.raises(NrlError, match=message):
        db.embed("deepwalk", relationship_query=query)
    assert snapshot(db.driver) == before


VALUES = (
    "{text: 'group ' + g, flag: g = 1, day: date('2020-01-01') + duration({years: g}), spot: point({x: g, y: 2}),"
    " moment: datetime('2020-01-01T10:00:00.123456789[Europe/Oslo]') + duration({days: 100 * g}),"
    " hour: localtime('01:00') + duration({hours: 6 * g}), place: point({latitude: 10 * g, longitude: 5}),"
    " span: duration({months: g}), size: 1.5 * g,"
    " tags: ['t' + g, 'all'], counts: [g, 1, 3 - g], vector: [0.5 * g, 1.0], days: [date({year: 2000 + g})], none: []}"
)


@pytest.mark.every_version
def test_both_transports_read_attributes_alike(driver):
    planted(driver)
    run(driver, f"MATCH (n) WHERE n.id <> 5 WITH n, n.id / 30 AS g SET n += {VALUES}")
    run(driver, f"WITH 2 AS g CREATE (n:M {{id: 90}}) SET n += {VALUES}")
    (row,) = run(driver, "MATCH (n:M) RETURN [key IN keys(n) WHERE key <> 'id'] AS keys")
    results = [vectors(nrl.connect(driver, local=local), "auto", feature_properties=row["keys"]) for local in (0, 1)]
    assert results[0] == results[1]
    assert len(results[0]) == 91

    with Connection(driver, None).transaction(write=False) as tx:
        graph = reading.read_graph(tx, Selection(key_property="id", feature_properties={"M": tuple(row["keys"])}), [])
    assert all(column[0] is None for column in graph.attributes.values())
    last = {name: column[90] for name, column in graph.attributes.items()}
    assert (last["day"], last["place"]) == (datetime.date(2022, 1, 1), Point(4326, (5, 20)))
    assert not isinstance(last["moment"], time.DateTime)
    assert (last["span"].days, last["counts"].tolist(), last["tags"]) == (60, [2, 1, 1], ["t2", "all"])


def test_a_new_node_is_placed_by_its_attributes(db):
    planted(db.driver)
    run(db.driver, "MATCH (n) SET n.topic = ['red', 'green', 'blue'][n.id / 30]")
    db.embed(feature_properties=["topic"])
    run(db.driver, "CREATE (:N {id: 100, topic: 'green'})")
    found = top(db, 100, 5)
    assert len(found) == 5
    assert all(node // 30 == 1 for node in found)
