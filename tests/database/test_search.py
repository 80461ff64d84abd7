import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nrl_graphdb as nrl
from nrl_graphdb import NrlError
from tests.database.helpers import QUICK, brute_force, planted, ring, run, stored, top, value


@pytest.fixture
def vectors(db):
    planted(db.driver)
    db.embed("deepwalk", embedding_dimension=16)
    return stored(db.driver)


@pytest.mark.every_version
def test_exact_for_every_metric_and_source(db, vectors):
    mean = np.mean([vectors[1], vectors[2], vectors[70]], axis=0)
    for metric in ("cosine", "dot", "euclidean"):
        for source, query, without in ((3, vectors[3], [3]), ([[1, 2, 70]], mean, [1, 2, 70]), (mean, mean, [])):
            found = db.top_k(source, 7, key_property="id", metric=metric)
            nodes, scores = brute_force(vectors, query, 7, without, metric)
            assert (found["node"].tolist(), found["rank"].tolist()) == (nodes, list(range(1, 8)))
            assert found["score"].tolist() == pytest.approx(scores, abs=1e-9)
    assert len(top(db, 3, 1000)) == 89


def test_many_sources_in_one_call(db, vectors):
    found = db.top_k([5, None, 60], 2, key_property="id")
    assert found["source"].tolist() == [5, 5, 60, 60]
    assert found["node"].tolist() == top(db, 5, 2) + top(db, 60, 2)
    assert db.top_k([], key_property="id").empty
    element_id = value(db.driver, "MATCH (n {id: 5}) RETURN elementId(n)")
    (best,) = db.top_k(element_id, 1)["node"]
    assert value(db.driver, "MATCH (n) WHERE elementId(n) = $best RETURN n.id", best=best) == found["node"][0]


@pytest.mark.every_version
def test_filters_apply_before_ranking(db, vectors):
    run(db.driver, "MATCH (n) WHERE n.id >= 80 SET n:Far")  # after training
    far = {key: vector for key, vector in vectors.items() if key >= 80}
    assert top(db, 0, 5, node_labels=["Far"]) == brute_force(far, vectors[0], 5)[0]
    assert top(db, 0, 5, candidates=list(far), exclude=[80, 81]) == brute_force(far, vectors[0], 5, [80, 81])[0]
    assert top(db, 0, 5, candidates=[0, 1, 85], node_labels=["Far"]) == [85]
    assert top(db, 0, candidates=[]) == []
    run(db.driver, "MATCH (n:Far) REMOVE n:Far")
    assert top(db, 0, node_labels=["Far"]) == []
    with pytest.raises(NrlError, match="no node has the label 'Nn'. The closest is 'N'"):
        top(db, 0, node_labels=["Nn"])


def test_a_common_label_that_the_nearest_nodes_lack(db):
    ring(db.driver, 4000)
    db.embed("deepwalk", **QUICK)
    vectors = stored(db.driver)
    ranked = brute_force(vectors, vectors[0], 4000, [0])[0]
    for passed_over in (15, 1500):
        run(db.driver, "MATCH (n:N) REMOVE n:Some WITH n WHERE n.id IN $ids SET n:Some", ids=ranked[passed_over:])
        assert top(db, 0, node_labels=["Some"]) == ranked[passed_over : passed_over + 10]


def test_deleted_nodes_are_replaced_by_the_next_best(db, vectors):
    gone = top(db, 0, 40)
    run(db.driver, "MATCH (n) WHERE n.id IN $gone DETACH DELETE n", gone=gone)
    run(db.driver, "UNWIND range(1000, 1100) AS id CREATE (:N {id: id})")  # may reuse their ids
    assert top(db, 0) == brute_force(vectors, vectors[0], 10, [0, *gone])[0]


def test_a_node_whose_vector_was_edited_takes_no_part(db, vectors):
    best = top(db, 0)
    run(db.driver, "MATCH (n {id: $id}) SET n.nrlEmbedding = 'mine'", id=best[0])
    assert top(db, 0, 9) == best[1:]


def test_vectors_follow_their_nodes_to_other_ids(db, vectors):
    expected = top(db, 0)
    run(
        db.driver,
        "MATCH (n:N) WITH n ORDER BY n.id WITH collect(n) AS nodes, collect(properties(n)) AS held"
        " UNWIND range(0, 89) AS i WITH nodes[i] AS n, held[89 - i] AS other SET n = other",
    )
    assert top(db, 0) == expected


def test_a_new_node_is_placed_by_its_links(db, vectors):
    run(
        db.driver,
        "MATCH (a {id: 31}), (b {id: 32}) CREATE (a)-[:R]->(n:N {id: 100})-[:R]->(b),"
        " (n)-[:R]->(:N {id: 101}), (:N {id: 102})",
    )
    expected = brute_force(vectors, np.mean([vectors[31], vectors[32]], axis=0), 10)[0]
    assert top(db, 100) == top(db, 101) == expected
    assert top(db, 102) == []
    assert stored(db.driver) == vectors
    assert np.isnan(db.similarity(100, 31, key_property="id")["similarity"][0])


@pytest.mark.parametrize(
    "selection",
    [
        {"relationship_types": ["R"], "relationship_weight_property": "w", "node_labels": ["N"]},
        {
            "relationship_query": "MATCH (source:N)-[r]->(target:N) WHERE type(r) = $t"
            " RETURN source, target, r.w AS weight",
            "query_parameters": {"t": "R"},
        },
    ],
)
def test_a_new_node_is_seen_through_the_models_selection(db, selection):
    planted(db.driver)
    run(db.driver, "MATCH ()-[r]->() SET r.w = 1")
    db.embed("deepwalk", **selection, **QUICK)
    vectors = stored(db.driver)
    run(
        db.driver,
        "MATCH (a {id: 1}), (b {id: 40}), (c {id: 80}) CREATE (n:N {id: 100})-[:R {w: 3}]->(a), (b)-[:R]->(n),"
        " (n)-[:S]->(c), (n)-[:R {w: 'odd'}]->(c), (:M {id: 101})-[:R]->(a)",
    )
    assert top(db, 100) == brute_force(vectors, 3 * np.array(vectors[1]) + vectors[40], 10)[0]
    assert top(db, 101) == []


def test_another_clients_training_and_drop_are_seen_at_once(driver):
    planted(driver)
    clients = [nrl.connect(driver, local=local) for local in (True, False, True)]
    for seed, writer in enumerate(clients):
        writer.embed("deepwalk", random_seed=seed, **QUICK)
        vectors = stored(driver)
        assert all(top(client, 0) == brute_force(vectors, vectors[0], 10, [0])[0] for client in clients)
    clients[0].drop("nrlEmbedding")
    for client in clients:
        with pytest.raises(NrlError, match="There is no model"):
            top(client, 0)


@pytest.mark.every_version
def test_similarity(db, vectors):
    found = db.similarity(0, [0, 1, 50, None], key_property="id")["similarity"].tolist()
    expected = [brute_force({0: vectors[other]}, vectors[0], 1)[1][0] for other in (0, 1, 50)]
    assert found == pytest.approx([*expected, np.nan], abs=1e-12, nan_ok=True)
    with pytest.raises(NrlError, match="no model 'nrlEmbeding'. The closest is 'nrlEmbedding'"):
        db.similarity(0, 1, key_property="id", model="nrlEmbeding")
    with pytest.raises(NrlError, match="no setting 'modle'. The closest is 'model'"):
        db.similarity(0, 1, key_property="id", modle="nrlEmbedding")


def test_bad_questions(db, vectors):
    for source, options, message in [
        ([1.0, 2.0], {}, "has 2 numbers, and those of 'nrlEmbedding' have 16"),
        ([0.0] * 16, {}, "all zeros"),
        ([1.0, float("nan")], {}, "position 1 has nan"),
        ([1.0, 2.0, None], {}, "position 2 has null"),
        (0, {"k": 0}, "k must be a whole number of at least 1, but it is 0"),
        (0, {"metric": "manhattan"}, "one of 'cosine', 'dot', 'euclidean'"),
        (777, {}, "No node has id = 777"),
    ]:
        with pytest.raises(NrlError, match=message):
            top(db, source, **options)


CHANGES = {
    "delete": "MATCH (n:N {id: $key}) DETACH DELETE n",
    "create": "MATCH (m:N) WITH m LIMIT 1 MERGE (n:N {id: $key}) CREATE (n)-[:R]->(m)",
    "relabel": "MATCH (n:N) WHERE n.id % 3 = $key % 3 SET n:Picked",
    "unlabel": "MATCH (n:N) WHERE n.id % 4 = $key % 4 REMOVE n:Picked",
}


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.sampled_from([*CHANGES, "embed", "rollback"]), st.integers(0, 24)), min_size=3, max_size=8)
)
def test_answers_always_equal_brute_force(db, steps):
    run(db.driver, "MATCH (n) DETACH DELETE n")
    ring(db.driver, 20, label="N:Picked")
    db.embed("deepwalk", **QUICK)
    query = np.linspace(-1, 1, 8)
    for step, key in steps:
        if step == "embed":
            db.embed("deepwalk", random_seed=key, **QUICK)
        elif step == "rollback":
            with db.driver.session() as session, session.begin_transaction() as tx:
                tx.run(CHANGES["delete"], key=key).consume()
                tx.run("CALL nrl.embed('deepwalk', $config)", config={**QUICK, "randomSeed": key}).consume()
                tx.rollback()
        else:
            run(db.driver, CHANGES[step], key=key)
        vectors = stored(db.driver)
        others = value(db.driver, "MATCH (n:N) WHERE NOT n:Picked RETURN collect(n.id)")
        assert top(db, query, 5) == brute_force(vectors, query, 5)[0]
        assert top(db, query, 5, node_labels="Picked") == brute_force(vectors, query, 5, others)[0]
