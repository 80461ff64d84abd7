import networkx as nx
import numpy as np
import pytest

import nrl_graphdb as nrl
from nrl_graphdb import NrlError
from tests.database.helpers import QUICK, leftovers, make, planted, run, snapshot, stored, top, value
from tests.graphs import planted_pairs


@pytest.mark.every_version
@pytest.mark.parametrize("algorithm", ["deepwalk", "auto"])
def test_the_main_job(db, algorithm):
    planted(db.driver)
    (row,) = db.embed(algorithm).to_dict("records")
    assert (row["model"], row["algorithm"], row["nodeCount"]) == ("nrlEmbedding", algorithm, 90)
    assert (row["relationshipCount"], row["embeddingDimension"]) == (len(planted_pairs()), 128)
    assert row["configuration"]["randomSeed"] == 42
    vectors = np.array(list(stored(db.driver).values()))
    assert vectors.shape == (90, 128)
    assert np.array_equal(vectors, vectors.astype(np.float32))
    assert all(node // 30 == 1 for node in top(db, 45, 5))
    assert db.models()[["model", "algorithm", "nodeCount"]].values.tolist() == [["nrlEmbedding", algorithm, 90]]
    assert leftovers(db.driver) == 0


def test_every_interface_gives_the_same_vectors(db):
    planted(db.driver)
    graph = nx.empty_graph(90)
    graph.add_edges_from(planted_pairs().tolist())
    expected = nrl.embed(graph, "deepwalk", **QUICK).vectors

    before = snapshot(db.driver)
    streamed = db.embed_stream("deepwalk", key_property="id", concurrency=1, **QUICK).sort_values("node")
    assert snapshot(db.driver) == before
    assert np.array_equal(np.stack(streamed["embedding"]), expected)

    db.embed("deepwalk", key_property="id", **QUICK)
    assert stored(db.driver) == dict(enumerate(expected.tolist()))
    assert db.vectors(key_property="id").to_frame().sort_index().values.tolist() == expected.tolist()


def test_a_reported_configuration_repeats_the_training(db):
    planted(db.driver)
    used = db.embed("node2vec", in_out_factor=2, random_seed=-5, node_labels="N", **QUICK)["configuration"][0]
    first = stored(db.driver)
    db.embed("node2vec", **used)
    assert stored(db.driver) == first


def test_a_lone_node_gets_no_vector(db):
    make(db.driver, [(0, 1), (1, 2), (4, 4)], 5)
    notes = db.embed("deepwalk")["notes"][0]
    assert sorted(stored(db.driver)) == [0, 1, 2]
    assert notes == ["Left out 1 self-loop.", "2 nodes got no vector, having no link to learn from."]
    assert sorted(top(db, 0)) == [1, 2]
    assert top(db, 3) == []


@pytest.mark.parametrize(
    ("algorithm", "settings", "message"),
    [
        ("deepwlak", {}, "no algorithm 'deepwlak'. The closest is 'deepwalk'"),
        ("deepwalk", {"walkLength": 0}, "deepwalk: walkLength must be a whole number of at least 2, but it is 0."),
        (
            "deepwalk",
            {"embeddingDimensions": 8},
            "no setting 'embeddingDimensions'. The closest is 'embeddingDimension'",
        ),
        ("deepwalk", {"embeddingDimension": 10**6}, "at most 4,096"),
        ("deepwalk", {"nodeLabels": ["n"]}, "no node has the label 'n'. The closest is 'N'"),
        ("deepwalk", {"nodeLabels": ["_NrlModel"]}, "no node has the label '_NrlModel'"),
        ("deepwalk", {"relationshipTypes": ["RR"]}, "no relationship has the type 'RR'. The closest is 'R'"),
        ("deepwalk", {"relationshipWeightProperty": "wieght"}, "'wieght'. The closest is 'weight'"),
        ("deepwalk", {"featureProperties": ["id"]}, "deepwalk cannot use attributes"),
        ("deepwalk", {"orientation": "up"}, "one of 'UNDIRECTED', 'NATURAL', 'REVERSE'"),
        ("deepwalk", {"writeProperty": "id"}, "values that nrl did not write, on 3 selected nodes"),
        ("deepwalk", {"writeProperty": "_nrlStaged_x"}, "does not start with _nrl"),
        ("deepwalk", {"nodes": []}, "nothing to embed"),
        ("auto", {"featureProperties": ["idd"]}, "none has the property 'idd'. The closest is 'id'"),
        ("auto", {"featureProperties": {"M": ["id"]}}, "no node has the label 'M'"),
        ("auto", {"featureProperties": ["id"], "writeProperty": "id", "overwrite": True}, "also an input"),
    ],
)
def test_bad_settings_change_nothing(db, algorithm, settings, message):
    make(db.driver, [(0, 1), (1, 2)])
    run(db.driver, "MATCH ()-[r]->() SET r.weight = 2")
    db.embed("deepwalk", **QUICK)
    before = snapshot(db.driver)
    with pytest.raises(NrlError) as error:
        db.embed(algorithm, **settings)
    assert message in str(error.value)
    assert "Exception" not in str(error.value)
    assert snapshot(db.driver) == before


def test_nothing_to_learn_from(db):
    with pytest.raises(NrlError, match="the database is empty"):
        db.embed("deepwalk")
    make(db.driver, [], 3)
    with pytest.raises(NrlError, match="among 3 selected nodes, none has a link"):
        db.embed("deepwalk")
    assert value(db.driver, "MATCH (n) RETURN count(n)") == 3


def test_retraining_names_new_labels_and_types(db):
    planted(db.driver)
    db.embed("deepwalk", **QUICK)
    run(db.driver, "MATCH (a {id: 1}), (b {id: 2}) CREATE (a)-[:SIMILAR]->(b) SET a:Hub")
    row = db.embed("deepwalk", **QUICK).iloc[0]
    assert row["nodeCount"] == 90
    assert [note.rpartition(": ")[2] for note in row["notes"]] == ["Hub.", "SIMILAR."]


@pytest.mark.every_version
def test_names_stay_text(db):
    names = ["a b", "x`) DETACH DELETE n //", "\\u0060 \\", "'\"$p", "节点"]
    for name in names:
        run(
            db.driver,
            "CREATE (a:$($name) {id: 1})-[r:$($name)]->(b:$($name) {id: 2})"
            " SET r[$name] = 2, a[$name + 'k'] = 'a', b[$name + 'k'] = 'b'",
            name=name,
        )
    for name in names:
        key = name + "k"
        selection = {"node_labels": [name], "relationship_types": [name], "relationship_weight_property": name}
        row = db.embed("auto", write_property=name, key_property=key, feature_properties={name: ["id"]}, **selection)
        assert (row["nodeCount"][0], row["relationshipCount"][0]) == (2, 1)
        found = db.top_k("a", key_property=key, key_label=name, model=name, node_labels=[name])
        assert found["node"].tolist() == ["b"]
        assert len(stored(db.driver, name)) == 2
        db.drop(name)
        assert stored(db.driver, name) == {}
    assert value(db.driver, "MATCH (n) RETURN count(n)") == 2 * len(names)


def test_drop(db):
    planted(db.driver)
    before = snapshot(db.driver)
    db.embed("deepwalk", write_property="a", **QUICK)
    db.embed("deepwalk", write_property="name", **QUICK)  # which our own nodes have too
    with pytest.raises(NrlError, match="no model 'nam'. The closest is 'name'"):
        db.drop("nam")
    assert db.drop("a")["nodeCount"].tolist() == [90]
    assert db.models()["model"].tolist() == ["name"]
    assert db.drop("name")["notes"][0] == []
    assert snapshot(db.driver) == before
    with pytest.raises(NrlError, match="There is no model 'a'. Train one"):
        top(db, 1, model="a")
