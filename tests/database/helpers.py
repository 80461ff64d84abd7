"""Graphs in the test server, and what it holds."""

import time

import numpy as np

from tests.graphs import planted_pairs

QUICK = {"embeddingDimension": 8, "walksPerNode": 2, "walkLength": 10, "windowSize": 3}
LARGE = 20_100  # nodes; over the limit of one transaction


def run(driver, text, **parameters):
    with driver.session(notifications_min_severity="OFF") as session:
        return [dict(record) for record in session.run(text, parameters)]


def value(driver, text, **parameters):
    (row,) = run(driver, text, **parameters)
    (only,) = row.values()
    return only


def make(driver, pairs, count=None, label="N", kind="R", first=0):
    """Nodes with the keys first, first + 1, ... as `id`, and relationships between those positions."""
    pairs = np.asarray(pairs, dtype=int).reshape(-1, 2)
    run(
        driver,
        f"UNWIND range(0, $count - 1) AS i CREATE (n:{label} {{id: $first + i}}) WITH collect(n) AS nodes"
        f" UNWIND $pairs AS p WITH nodes[p[0]] AS a, nodes[p[1]] AS b CREATE (a)-[:{kind}]->(b)",
        count=count or int(pairs.max()) + 1,
        pairs=pairs.tolist(),
        first=first,
    )


def planted(driver, **options):
    """90 nodes; node i is in group i // 30."""
    make(driver, planted_pairs(), 90, **options)


def ring(driver, count, **options):
    make(driver, [(i, (i + 1) % count) for i in range(count)], **options)


def stored(driver, name="nrlEmbedding"):
    rows = run(
        driver, "MATCH (n) WHERE n[$name] IS NOT NULL AND NOT n:_NrlModel RETURN n.id AS id, n[$name] AS v", name=name
    )
    return {row["id"]: row["v"] for row in rows}


def snapshot(driver):
    """Every node, with its labels and properties."""
    rows = run(driver, "MATCH (n) RETURN elementId(n) AS id, labels(n) AS labels, properties(n) AS properties")
    return {row["id"]: (row["labels"], row["properties"]) for row in rows}


def leftovers(driver):
    """What only a write-back in progress may leave."""
    return value(
        driver,
        "OPTIONAL MATCH (m:_NrlModel {kind: 'model'}) WITH collect(m.description) AS models"
        " MATCH (n) WHERE any(key IN keys(n) WHERE key STARTS WITH '_nrl')"
        " OR n:_NrlModel AND NOT n.kind IN ['model', 'lock']"
        " AND NOT (n.kind = 'chunk' AND any(model IN models WHERE model CONTAINS n.token)) "
        " OR n.kind = 'lock' AND NOT EXISTS { (:_NrlModel {kind: 'model', name: n.name}) } RETURN count(n)",
    )


def brute_force(vectors, query, k, without=(), metric="cosine"):
    """The keys and scores of the k best of {key: vector}."""
    keys = [key for key in sorted(vectors) if key not in without]
    if not keys:
        return [], []
    x, query = np.array([vectors[key] for key in keys]), np.asarray(query, float)
    scores = {
        "cosine": x @ query / np.linalg.norm(x, axis=1) / np.linalg.norm(query),
        "dot": x @ query,
        "euclidean": 1 / (1 + ((x - query) ** 2).sum(axis=1)),
    }[metric]
    order = np.argsort(-scores, kind="stable")[:k]
    return [keys[at] for at in order], scores[order].tolist()


def top(db, source, k=10, **settings):
    return db.top_k(source, k, key_property="id", **settings)["node"].tolist()


def until(condition, seconds=60):
    """Wait for something that another thread or process brings about."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)
    return result
