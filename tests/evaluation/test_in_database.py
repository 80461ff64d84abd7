from datetime import date

import pytest

import nrl_graphdb as nrl
from tests.graphs import planted_pairs

PAIRS = planted_pairs().tolist()
PAST = "MATCH (source)-[r:CITES]->(target) WHERE r.year < $year RETURN source, target"
FUTURE = PAST.replace("<", ">=")


@pytest.fixture
def papers(driver):
    """Papers in three topics, one citation in eight of them recent, and a venue for each topic."""
    driver.execute_query(
        "UNWIND range(0, 2) AS topic CREATE (v:Venue {key: 100 + topic, since: $day}) WITH topic, v"
        " UNWIND range(30 * topic, 30 * topic + 29) AS key"
        " CREATE (:Paper {key: key, topic: topic, tags: ['all', 't' + topic], odd: key % 2 = 1, hint: 'h' + key % 2})"
        "-[:IN]->(v)",
        day=date(2000, 1, 1),
    )
    driver.execute_query(
        "UNWIND range(0, size($pairs) - 1) AS at MATCH (a:Paper {key: $pairs[at][0]}), (b:Paper {key: $pairs[at][1]})"
        " CREATE (a)-[:CITES {year: CASE at % 8 WHEN 0 THEN 2021 ELSE 2010 END}]->(b)",
        pairs=PAIRS,
    )
    return driver


@pytest.fixture(params=["plugin", "bolt"])
def db(papers, request):
    return nrl.connect(papers, local=request.param == "bolt")


def overall(frame, metric, algorithm="auto"):
    return frame[(frame.algorithm == algorithm) & (frame.metric == metric) & frame.type.isna()].iloc[0]


def test_both_transports_give_the_same_tables_and_write_nothing(papers):
    contents = "MATCH (n) RETURN collect(properties(n)) AS nodes"
    before = papers.execute_query(contents).records
    for task, settings, metric, floor in (
        ("classification", {"target_property": "tags"}, "macroF1", 0.9),
        ("clustering", {"target_property": "topic"}, "nmi", 0.8),
        ("links", {}, "auc", 0.7),
        ("reconstruction", {"target_relationship_type": "IN"}, "map", 0.8),
    ):
        plugin, bolt = (
            nrl.connect(papers, local=local).evaluate(task, repeats=2, embedding_dimension=16, **settings)
            for local in (False, True)
        )
        assert plugin.drop(columns="millis").equals(bolt.drop(columns="millis"))
        assert overall(plugin, metric).value > floor
    assert papers.execute_query(contents).records == before


def test_cypher_compares_settings_in_a_read_transaction(papers):
    rows = papers.execute_query(
        "CALL nrl.evaluate('classification', ['auto', {algorithm: 'auto', featureProperties: []}, 'deepwalk'],"
        " {targetProperty: 'odd', featureProperties: {Paper: ['hint'], Venue: ['since']}, repeats: 1})"
        " YIELD algorithm, type, metric, value, deviation, count WHERE metric = 'microF1' RETURN *",
        routing_="r",
    ).records
    values = {row["algorithm"]: row["value"] for row in rows}
    assert values["auto"] > 0.9 > 0.75 > max(values["auto {featureProperties: []}"], values["deepwalk"])
    assert {(row["type"], row["deviation"], row["count"]) for row in rows} == {(None, None, 45)}


def test_a_split_by_time_keeps_links_to_nodes_that_training_never_saw(db):
    db.driver.execute_query("MATCH (a:Paper {key: 0}) CREATE (:Paper {key: 200})-[:CITES {year: 2022}]->(a)")
    frame = db.evaluate("links", relationship_query=PAST, test_query=FUTURE, query_parameters={"year": 2020})
    auc = overall(frame, "auc")
    assert auc["count"] == len(PAIRS[::8]) + 1 and auc.value > 0.7


def test_the_links_of_a_test_query_are_hidden_even_if_selected(db):
    every_venue_link = "MATCH (source)-[r:IN]->(target) RETURN source, target, type(r) AS type"
    frame = db.evaluate("links", test_query=every_venue_link)
    assert list(frame.type.dropna().unique()) == ["IN"]
    # No link to a venue is left, so no venue has a vector and its three candidates tie for each paper.
    ranked = db.evaluate("links", test_query=every_venue_link, orientation="NATURAL", top_k=1)
    assert overall(ranked, "precision@1").value == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        ("links", {"test_query": "MATCH (source)-->(target) SET source.x = 1 RETURN source, target"}, "only read"),
        ("links", {"test_query": "MATCH (source)-->(target) WHERE false RETURN source, target"}, "no rows"),
        ("links", {"test_query": FUTURE, "train_fraction": 0.5}, "leave out trainFraction"),
        ("reconstruction", {"test_query": FUTURE}, "testQuery does not apply"),
        ("links", {"target_relationship_type": "CITE"}, "The closest is 'CITES'"),
        ("classification", {"target_property": "topics"}, "The closest property is 'topic'|The closest is 'topic'"),
        ("classification", {"target_property": "since"}, "a class must be"),
    ],
)
def test_errors_are_the_same_over_both_transports(papers, task, settings, message):
    for local in (False, True):
        with pytest.raises(nrl.NrlError, match=message):
            nrl.connect(papers, local=local).evaluate(task, **settings)


def test_a_stored_model_cannot_bring_hidden_links_back_as_a_feature(db):
    db.embed(write_property="earlier", embedding_dimension=8)
    with pytest.raises(nrl.NrlError, match="'earlier' holds a model"):
        db.evaluate("links", feature_properties=["earlier"])
    frame = db.evaluate("classification", target_property="topic", feature_properties=["earlier"], repeats=1)
    assert overall(frame, "microF1").value > 0.9


def test_a_stored_model_cannot_bring_the_classes_back_as_a_feature(db):
    db.driver.execute_query("UNWIND range(0, 9) AS i CREATE (:N {topic: 't' + i % 2})-[:R]->(:N {topic: 't' + i % 2})")
    db.embed(feature_properties={"N": ["topic"]}, write_property="first")
    db.embed(feature_properties=["first"], write_property="second")
    for model in ("first", "second"):
        with pytest.raises(nrl.NrlError, match="would give the answer away"):
            db.evaluate("classification", target_property="topic", feature_properties=[model])
