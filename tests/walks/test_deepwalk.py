"""deepwalk and node2vec from the outside."""

import os
import threading
import tracemalloc
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from benchmarks import datasets, quality
from nrl_graphdb.algorithms.structure.deepwalk import DeepWalk
from nrl_graphdb.algorithms.structure.node2vec import Node2Vec
from nrl_graphdb.blocks import skipgram, skipgram_steps, walks
from nrl_graphdb.core.errors import CancelledError
from nrl_graphdb.core.run import Run
from nrl_graphdb.core.training import train
from tests.graphs import graph_of, needs_data, planted_pairs

PLANTED = graph_of(planted_pairs())


def random_graph(nodes, links, weighted=False, **fields):
    generator = np.random.default_rng(0)
    pairs = np.stack([np.arange(links) % nodes, generator.integers(1, nodes, size=links)], axis=1)
    pairs[:, 1] = pairs.sum(axis=1) % nodes
    return graph_of(pairs, weights=generator.random(links) + 0.1 if weighted else None, **fields)


def cosines(graph, algorithm=None, **run):
    vectors = train(algorithm or DeepWalk(), graph, Run(**run)).vectors
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    assert (lengths > 0.001).all()
    return vectors / lengths @ (vectors / lengths).T


def share_nearest_in_group(similar, size):
    nearest = np.argmax(similar - 3 * np.eye(len(similar)), axis=1)
    return np.mean(nearest // size == np.arange(len(similar)) // size)


@pytest.fixture
def many_cores(monkeypatch):
    monkeypatch.setattr(skipgram, "cores", lambda: 64)


@pytest.mark.usefixtures("many_cores")
@pytest.mark.parametrize(
    ("algorithm", "nodes", "directed"),
    [
        (DeepWalk(embedding_dimension=20), 2500, False),
        (Node2Vec(embedding_dimension=8, walks_per_node=1, walk_length=40, return_factor=0.3), 70_000, True),
    ],
)
def test_any_number_of_threads_gives_the_same_bytes(algorithm, nodes, directed):
    graph = random_graph(nodes, 3 * nodes, weighted=True, directed=directed)
    assert len({train(algorithm, graph, Run(threads=threads)).vectors.tobytes() for threads in (1, 2, 3, 100)}) == 1


def test_each_seed_gives_other_vectors():
    seeds = (0, 1, -1, 2**32, -(2**63), 2**63 - 1)
    assert len({train(DeepWalk(), PLANTED, Run(seed=seed)).vectors.tobytes() for seed in seeds}) == len(seeds)


def test_node2vec_with_neutral_factors_is_deepwalk():
    assert np.array_equal(train(Node2Vec(), PLANTED, Run()).vectors, train(DeepWalk(), PLANTED, Run()).vectors)


@pytest.mark.parametrize(
    "setting",
    [
        *({"embedding_dimension": dimension} for dimension in (3, 50, 300, 4096)),
        {"walks_per_node": 2},
        {"walk_length": 2},
        {"walk_length": 1000},
        {"window_size": 1},
        {"window_size": 40},
        {"negative_sampling_rate": 1},
        {"negative_sampling_rate": 100},
        {"initial_learning_rate": 0.005},
        {"initial_learning_rate": 10},
        {"return_factor": 0.1},
        {"in_out_factor": 1000},
    ],
    ids=str,
)
def test_each_setting_has_an_effect_and_still_finds_the_groups(setting):
    similar = cosines(PLANTED, Node2Vec(**setting))
    assert not np.allclose(similar, cosines(PLANTED), atol=0.01)
    assert share_nearest_in_group(similar, 30) > 0.9


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("component", [[(0, 1)], [(0, 1), (1, 2)], [(0, leaf) for leaf in range(1, 9)]], ids=len)
def test_tiny_graphs_and_their_components(component, directed):
    assert cosines(graph_of(component, directed=directed))[0].min() > 0.3
    size = np.max(component) + 1
    copies = np.concatenate([np.add(component, size * copy) for copy in range(3)])
    to_first_nodes = cosines(graph_of(copies, directed=directed))[::size]
    assert np.array_equal(to_first_nodes.argmax(axis=0), np.arange(3 * size) // size)


def test_similarity_falls_along_a_path():
    assert (np.diff(cosines(graph_of([(node, node + 1) for node in range(5)]))[0]) < 0).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_karate_club_splits_into_its_factions(seed):
    club = nx.karate_club_graph()
    similar = cosines(graph_of(list(club.edges)), seed=seed)
    officers = [club.nodes[member]["club"] == "Officer" for member in club]
    assert np.sum((similar[33] > similar[0]) == officers) >= 32


def test_weights_alone_can_make_groups():
    pairs = planted_pairs(inside=1, across=1)
    weights = np.where(pairs[:, 0] // 30 == pairs[:, 1] // 30, 3e-200, 1e-200)
    assert share_nearest_in_group(cosines(graph_of(pairs, weights=weights)), 30) == 1


def test_sinks_that_no_walk_reaches_lie_by_their_source():
    stars = graph_of([(hub, hub + leaf) for hub in (0, 400) for leaf in range(1, 400)], directed=True)
    similar = cosines(stars)
    assert np.array_equal(similar[400] > similar[0], np.arange(800) >= 400)


def test_progress_comes_from_the_calling_thread_in_order():
    calls = []
    run = Run(progress=lambda phase, share: calls.append((threading.get_ident(), phase, share)))
    train(DeepWalk(embedding_dimension=8), random_graph(7000, 20_000), run)
    assert {call[:2] for call in calls} == {(threading.get_ident(), "training")}
    shares = [call[2] for call in calls]
    assert shares == sorted(shares)
    assert shares[0] == 0 and 0.5 < shares[-1] <= 1


@pytest.mark.usefixtures("many_cores")
@pytest.mark.parametrize("allowed", range(7))
def test_cancelling_ends_an_endless_job_and_its_threads(allowed):
    calls, before = iter(range(allowed)), threading.active_count()

    def progress(phase, share):
        if next(calls, None) is None:
            raise CancelledError

    endless = DeepWalk(walks_per_node=100_000, walk_length=1000, window_size=1000)
    with pytest.raises(CancelledError):
        train(endless, random_graph(3000, 9000), Run(threads=5, progress=progress))
    assert threading.active_count() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_train():
    graph = random_graph(1500, 5000)
    expected = train(DeepWalk(), graph, Run()).vectors
    if (child := os.fork()) == 0:
        same = False
        try:
            same = np.array_equal(train(DeepWalk(), graph, Run()).vectors, expected)
        finally:
            os._exit(0 if same else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_one_compiled_signature_serves_every_call():
    for graph in (PLANTED, random_graph(50, 200, weighted=True, directed=True)):
        train(Node2Vec(embedding_dimension=5, return_factor=2, initial_learning_rate=1), graph, Run(seed=-1))
        train(DeepWalk(), graph, Run(threads=1))
    for compiled in (walks._walk, walks._fill_chances, walks._fill_sieve, skipgram._randomise, skipgram_steps.work):
        assert len(compiled.signatures) == 1


@pytest.mark.parametrize(
    "kind", [{}, {"weighted": True}, {"directed": True}, {"weighted": True, "directed": True}], ids=str
)
@pytest.mark.parametrize(
    ("nodes", "links", "setting"),
    [
        (30, 100, {}),
        (2000, 400_000, {"embedding_dimension": 4, "walks_per_node": 1, "in_out_factor": 2}),
        (40_000, 80_000, {"embedding_dimension": 50, "walks_per_node": 1, "walk_length": 5}),
        (40_000, 40_000, {"embedding_dimension": 1, "walks_per_node": 1, "walk_length": 2}),
        (100, 300, {"embedding_dimension": 1024, "walks_per_node": 1, "walk_length": 200, "window_size": 50}),
    ],
    ids=str,
)
def test_the_estimate_is_between_the_peak_and_twice_that(nodes, links, setting, kind):
    algorithm, graph = Node2Vec(**setting), random_graph(nodes, links, **kind)
    train(algorithm, random_graph(5, 20, weighted=True), Run())  # loads the kernels
    tracemalloc.start()
    try:
        train(algorithm, replace(graph), Run())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak <= algorithm.estimate(graph) <= 2 * peak


@needs_data
@pytest.mark.parametrize(("name", "floor"), [("cora", 0.81), ("wiki", 0.65), ("blogcatalog", 0.39)])
def test_quality_on_public_graphs(name, floor):
    vectors = train(DeepWalk(), datasets.structure(name), Run()).vectors
    with threadpool_limits(1):
        assert quality.micro_f1(vectors, datasets.classes(name), splits=2) >= floor
