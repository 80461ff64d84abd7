from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import nrl_graphdb as nrl
from nrl_graphdb.core.algorithm import REGISTRY, Algorithm, Input
from nrl_graphdb.core.embedding import Embedding
from nrl_graphdb.operations.table import OPERATIONS
from tests.graphs import planted_pairs


@pytest.fixture
def network():
    network = nx.Graph(planted_pairs().tolist())
    for node, own in network.nodes(data=True):
        own.update(group=node // 30, parity=node % 2, hint=f"hint{node % 2}", type="Even" if node % 2 == 0 else "Odd")
    nx.set_edge_attributes(network, 2.0, "weight")
    return network


@pytest.fixture
def seen(monkeypatch):
    """Registers 'plain', which uses links only, and 'guided', which needs classes. Lists their fits."""
    fits = []

    @dataclass(frozen=True, kw_only=True)
    class Plain(Algorithm):
        name, uses = "plain", frozenset()

        def fit(self, graph, run):
            fits.append((self, graph, run.seed))
            return Embedding(graph.node_ids, np.ones((graph.node_count, self.embedding_dimension)))

    class Guided(Plain):
        name, uses, needs = "guided", frozenset({Input.CLASSES, Input.ATTRIBUTES}), frozenset({Input.CLASSES})

    monkeypatch.setitem(REGISTRY, "plain", Plain)
    monkeypatch.setitem(REGISTRY, "guided", Guided)
    return fits


def test_methods_and_settings_are_compared_in_one_table(network):
    algorithms = ["auto", {"algorithm": "auto", "feature_properties": []}, {"algorithm": "DeepWalk", "walk_length": 9}]
    frame = nrl.evaluate(
        network, "classification", algorithms, target_property="parity", feature_properties=["hint"], repeats=2
    )
    assert tuple(frame.columns) == OPERATIONS["evaluate"].columns
    micro = frame[frame.metric == "microF1"].set_index("algorithm").value
    assert list(micro.index) == [
        *("auto", "auto {featureProperties: []}", "deepwalk"),
        *("baseline: commonest class", "baseline: neighbours' vote"),
    ]
    assert micro["auto"] > 0.9 > 0.7 > micro["deepwalk"]


def test_an_edge_list_is_tested_by_type():
    edges = pd.DataFrame(planted_pairs(), columns=["source", "target"])
    frame = nrl.evaluate(edges.assign(type=np.where(edges.source < 30, "A", "B")), "links", top_k=[5, 1])
    assert list(frame.metric[:4]) == ["auc", "precision@1", "precision@5", "map"]
    assert list(frame.type.dropna().unique()) == ["A", "B"]
    assert frame.value[0] > 0.7 and frame.deviation[0] > 0


def test_own_settings_override_shared_ones(network, seen):
    own = {"algorithm": "plain", "embedding_dimension": 3, "orientation": "NATURAL", "random_seed": 7}
    nrl.evaluate(network, "reconstruction", ["plain", own], embedding_dimension=5, random_seed=1)
    assert [(method.embedding_dimension, graph.directed, seed) for method, graph, seed in seen] == [
        (5, False, 1),
        (3, True, 7),
    ]
    assert seen[1][1].adjacency.nnz == 2 * network.number_of_edges()


def test_each_method_gets_only_what_it_uses(network, seen):
    algorithms = ["plain", "guided", {"algorithm": "guided", "feature_properties": {"Odd": ["hint"]}}]
    nrl.evaluate(network, "reconstruction", algorithms, target_property="group", feature_properties=["hint", "parity"])
    held = [{name: np.not_equal(own, None).sum() for name, own in graph.attributes.items()} for _, graph, _ in seen]
    assert held == [{}, {"hint": 90, "parity": 90}, {"hint": 45}]
    assert [graph.classes is not None for _, graph, _ in seen] == [False, True, True]


GROUP = {"target_property": "group"}
GIVEAWAY = {"algorithm": "auto", "feature_properties": {"Odd": ["group"]}}


@pytest.mark.parametrize(
    ("task", "last", "settings", "message"),
    [
        ("link", "auto", {}, "task must be one of 'classification'.*but it is 'link'"),
        ("links", "deepwalks", {}, "The closest is 'deepwalk'"),
        ("links", {"name": "auto"}, {}, "maps with 'algorithm'"),
        ("links", "plain", {}, "lists plain twice"),
        ("links", {"algorithm": "deepwalk", "walk_length": 0}, {}, "deepwalk: walkLength must be"),
        ("links", {"algorithm": "deepwalk", "walk_lenght": 5}, {}, "The closest is 'walkLength'"),
        ("links", {"algorithm": "auto", "repeats": 5}, {}, "belongs in config"),
        ("links", {"algorithm": "deepwalk", "feature_properties": "hint"}, {}, "deepwalk cannot use attributes"),
        ("links", "auto", {"walk_length": 5}, "no setting 'walkLength'"),
        ("links", "auto", {"top_k": [5, 0]}, "topK must be a whole number of at least 1"),
        ("links", "auto", {"train_fraction": 1}, "trainFraction must be a number below 1"),
        ("links", "auto", {"relationship_weight_property": "weight"}, "plain cannot use weights"),
        ("links", "auto", GROUP, "nor any of the algorithms uses targetProperty"),
        ("links", "guided", {}, "guided needs classes"),
        ("links", "auto", {"feature_properties": ["hnit"]}, "The closest is 'hint'"),
        ("clustering", "auto", {}, "clustering needs classes"),
        ("clustering", "guided", GROUP, "which clustering hides"),
        ("clustering", "auto", GROUP | {"train_fraction": 0.5}, "does not apply to the task 'clustering'"),
        ("classification", "deepwalk", GROUP | {"feature_properties": ["group"]}, "give the answer away"),
        ("classification", GIVEAWAY, GROUP, "give the answer away"),
    ],
)
def test_bad_settings_are_refused_before_any_training(network, seen, task, last, settings, message):
    with pytest.raises(nrl.NrlError, match=message):
        nrl.evaluate(network, task, ["plain", last], **settings)
    assert not seen


def test_work_that_does_not_fit_is_refused(network, seen, monkeypatch):
    monkeypatch.setattr("nrl_graphdb.core.memory.available_bytes", lambda limit: 1_000_000)
    with pytest.raises(nrl.NrlError, match="the limit is"):
        nrl.evaluate(network, "links", ["plain", {"algorithm": "plain", "embedding_dimension": 4096}])
    assert not seen


def test_one_candidates_misspelt_label_is_noticed(network):
    with pytest.raises(nrl.NrlError, match="The closest is 'Odd'"):
        own = {"algorithm": "auto", "feature_properties": {"Od": "hint"}}
        nrl.evaluate(network, "links", ["auto", own], feature_properties="hint")
