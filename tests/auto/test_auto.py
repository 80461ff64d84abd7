"""What sets the default method apart, on generated graphs in which node i is of class i % KINDS."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from nrl_graphdb.algorithms.attributes.auto import Auto
from nrl_graphdb.blocks import products
from nrl_graphdb.core.embedding import Embedding
from nrl_graphdb.core.errors import NrlError
from nrl_graphdb.core.run import Run
from nrl_graphdb.core.training import train
from tests.graphs import column, graph_of

COUNT, KINDS = 1200, 4
CLASS = np.arange(COUNT) % KINDS


def links(degree, shifts=(0,), faithful=1.0, seed=0):
    """A share of the links go to the class that is one of `shifts` further on, and the others anywhere."""
    random, size = np.random.default_rng(seed), COUNT * degree // 2
    sources = random.integers(COUNT, size=size)
    shift = np.where(random.random(size) < faithful, random.choice(shifts, size), random.integers(KINDS, size=size))
    return np.column_stack([sources, random.integers(COUNT // KINDS, size=size) * KINDS + (sources + shift) % KINDS])


def telling(kind):
    """A column that gives away the class about four times in five."""
    random = np.random.default_rng(1)
    if kind == "category":
        return column(f"c{own if random.random() < 0.75 else random.integers(KINDS)}" for own in CLASS)
    if kind == "vector":
        return column(0.4 * random.normal(size=(KINDS, 32))[CLASS] + random.normal(size=(COUNT, 32)))
    words = np.where(random.random((COUNT, 12)) < 0.2, 1000 * (CLASS[:, None] + 1), 0)
    words += np.where(words, random.integers(30, size=words.shape), random.integers(500, size=words.shape))
    return column(" ".join(f"w{word}" for word in row) for row in words)


def junk(kind, count=COUNT):
    random = np.random.default_rng(2)
    if kind == "category":
        return column(f"c{value}" for value in random.integers(10, size=count))
    if kind == "vector":
        return column(random.normal(size=(count, 32)))
    return column(" ".join(f"w{word}" for word in row) for row in random.integers(1000, size=(count, 10)))


def embed(pairs, count=COUNT, dimension=128, **fields):
    return train(Auto(embedding_dimension=dimension), graph_of(pairs, count, **fields), Run())


def accuracy(embedding, classes=CLASS):
    known, vectors = len(classes) // 4, embedding.vectors[: len(classes)]
    return LogisticRegression(C=10).fit(vectors[:known], classes[:known]).score(vectors[known:], classes[known:])


def nearest(vectors, k):
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -2)
    return np.argsort(-cosines, axis=1)[:, :k]


def typed(*groups):
    types = np.repeat(np.arange(len(groups), dtype=np.int32), [len(group) for group in groups])
    return {"pairs": np.vstack(groups), "types": types, "type_names": tuple("ABC"[: len(groups)])}


def with_new(graph, new):
    """The vectors of all nodes, when those that `new` picks came after training."""
    fitted = train(Auto(), graph.with_nodes(~new), Run())
    known = np.zeros((graph.node_count, 128), np.float32)
    known[~new] = fitted.vectors
    return Auto().infer(graph, Embedding(graph.node_ids, known, fitted.state))


EACH_KIND = pytest.mark.parametrize("kind", ["category", "vector", "text"])


@EACH_KIND
def test_links_and_attributes_together_beat_either_alone(kind):
    pairs, attributes = links(8, faithful=0.5), {"x": telling(kind)}
    alone = max(accuracy(embed(pairs)), accuracy(embed([], attributes=attributes)))
    assert accuracy(embed(pairs, attributes=attributes)) > alone + 0.03


@EACH_KIND
@pytest.mark.parametrize("others", [{}, {"x": telling("text")}], ids=["alone", "beside text"])
def test_a_random_column_costs_little_and_is_named(kind, others):
    pairs = links(8, faithful=0.6)
    noisy = embed(pairs, attributes={**others, "junk": junk(kind)})
    assert accuracy(noisy) >= accuracy(embed(pairs, attributes=others)) - 0.01
    assert [note.split("'")[1] for note in noisy.notes if "little weight" in note] == ["junk"]


def test_a_few_heavy_weights_do_not_make_links_look_random_beside_a_random_column():
    pairs = links(16, faithful=0.9)
    weights = np.random.default_rng(0).lognormal(sigma=3, size=len(pairs))
    noisy = embed(pairs, weights=weights, attributes={"junk": junk("text")})
    assert accuracy(noisy) >= accuracy(embed(pairs, weights=weights)) - 0.01


@EACH_KIND
def test_attributes_gain_from_neighbours_of_other_classes(kind):
    attributes = {"x": telling(kind)}
    assert accuracy(embed(links(8, (1, 2, 3)), attributes=attributes)) > accuracy(embed([], attributes=attributes))


@EACH_KIND
def test_attributes_survive_random_links(kind):
    attributes = {"x": telling(kind)}
    alone = accuracy(embed([], attributes=attributes))
    assert accuracy(embed(links(10, faithful=0), attributes=attributes)) > alone - 0.04


def test_classes_that_link_only_to_other_classes_are_found_from_links_alone():
    assert accuracy(embed(links(10, (2,), faithful=0.8))) > 0.95


def test_a_rare_type_is_not_drowned():
    graph = typed(links(60, faithful=0), links(4, seed=1))
    embedding = embed(**graph)
    assert accuracy(embedding) > 0.9 > 0.6 > accuracy(embed(graph["pairs"]))
    assert any("type 'A'" in note for note in embedding.notes)


def test_the_type_of_a_link_counts_where_its_ends_say_nothing():
    users = np.repeat(np.arange(800), 16)
    pairs = np.column_stack([users, 800 + np.random.default_rng(0).integers(200, size=len(users))])
    likes = pairs.sum(axis=1) % 2 == 0
    assert accuracy(embed(count=1000, **typed(pairs[likes], pairs[~likes])), np.arange(800) % 2) > 0.9


def test_direction_counts_only_when_asked_for():
    pairs = links(12, (1,))
    assert accuracy(embed(pairs, directed=True)) > 0.95 > 0.7 > accuracy(embed(pairs))


def test_labels_set_apart_nodes_whose_links_do_not():
    labels = (np.arange(COUNT) // KINDS % 3).astype(np.int32)
    embedding = embed(links(8, faithful=0.8), labels=labels, label_sets=((), ("A",), ("A", "B")))
    assert min(accuracy(embedding), accuracy(embedding, labels)) > 0.95


def test_a_bipartite_graph_gives_classes_and_hidden_links():
    random = np.random.default_rng(0)
    pairs = links(12, faithful=0.9)
    pairs = random.permutation(pairs[(pairs[:, 0] < 800) & (pairs[:, 1] >= 800)])
    embedding = embed(np.vstack([pairs[100:], [[user, 800 + user % 400] for user in range(800)]]))
    tested = np.vstack([pairs[:100], random.integers([0, 800], [800, COUNT], size=(400, 2))])
    assert roc_auc_score(np.arange(500) < 100, Auto().link_score(embedding, *tested.T)) > 0.75
    assert accuracy(embedding, CLASS[:800]) > 0.9


def test_more_components_than_regions_stay_apart():
    pairs = [(start + a, start + b) for start in range(0, 4800, 4) for a, b in ((0, 1), (1, 2), (2, 3), (0, 2))]
    assert (nearest(embed(pairs, 4800).vectors, 3) // 4 == np.arange(4800)[:, None] // 4).mean() > 0.99


def test_large_cliques_do_not_hide_the_communities_that_they_cut_across():
    clubs = np.random.default_rng(0).permutation(COUNT).reshape(-1, 30)
    cliques = clubs[:, np.argwhere(np.triu(np.ones((30, 30)), 1))].reshape(-1, 2)
    vectors = embed(np.vstack([links(20, faithful=0.9), cliques])).vectors
    assert adjusted_rand_score(CLASS, KMeans(KINDS, n_init=3, random_state=0).fit_predict(vectors)) > 0.9


def test_the_hidden_links_of_overlapping_teams_go_to_the_nearest_nodes():
    random = np.random.default_rng(0)
    teams = random.integers(COUNT // 20, size=(300, 10)) * 20 + np.arange(300)[:, None] % 20
    pairs = np.sort(teams[:, np.argwhere(np.triu(np.ones((10, 10)), 1))].reshape(-1, 2))
    hidden, seen = np.split(random.permutation(np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)), [600])
    vectors = embed(seen).vectors
    cosines = vectors @ vectors.T - 3 * np.eye(COUNT)
    cosines[*seen.T] = cosines[*seen.T[::-1]] = -2
    assert ((cosines[hidden[:, 0]] > cosines[*hidden.T][:, None]).sum(axis=1) < 5).mean() > 0.7


def test_without_links_the_nearest_node_has_nearly_the_same_text():
    texts = telling("text")
    texts[600:] = [f"{text} w7" for text in texts[:600]]
    assert (nearest(embed([], attributes={"x": texts}).vectors, 1)[:600, 0] == np.arange(600, COUNT)).mean() > 0.99


@pytest.mark.parametrize("shifts", [(0,), (2,)], ids=["alike", "opposite"])
def test_a_new_node_is_placed_with_its_class_whatever_its_neighbours_are(shifts):
    new = np.arange(COUNT) >= 1100
    vectors = with_new(graph_of(links(12, shifts, 0.9), COUNT), new)
    assert LogisticRegression(C=10).fit(vectors[~new], CLASS[~new]).score(vectors[new], CLASS[new]) > 0.9


@EACH_KIND
def test_a_new_node_without_links_is_placed_by_its_attributes(kind):
    new, pairs, values = np.arange(COUNT) >= 1100, links(8, faithful=0.8), telling(kind)
    values[-1] = None
    vectors = with_new(graph_of(pairs[(pairs < 1100).all(axis=1)], COUNT, attributes={"x": values}), new)
    assert (CLASS[np.argmax(vectors[1100:-1] @ vectors[:1100].T, axis=1)] == CLASS[1100:-1]).mean() > 0.65
    assert not vectors[-1].any()


def test_nothing_usable_is_an_error_that_names_the_property():
    with pytest.raises(NrlError, match=r"nothing to learn from.*'x'"):
        embed([], 5, attributes={"x": column(["same"] * 5)})


VALUES = st.sampled_from([None, "a", "a b", "c", 1, 2.5, True, ["a", "z"], [1.0, 0.0], [0.0, 0.0], ""])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    links=st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(0, 2)), max_size=8),
    columns=st.lists(st.lists(VALUES, min_size=8, max_size=8), max_size=2),
    labels=st.lists(st.integers(0, 2), min_size=8, max_size=8),
    dimension=st.sampled_from([1, 3, 17, 128, 4096]),
    directed=st.booleans(),
)
def test_any_tiny_graph_gets_unit_vectors_from_one_compiled_kernel(links, columns, labels, dimension, directed):
    graph = graph_of(
        [link[:2] for link in links],
        8,
        types=np.array([link[2] for link in links], np.int32),
        type_names=("A", "B", "C"),
        labels=np.array(labels, np.int32),
        label_sets=((), ("A",), ("A", "B")),
        attributes={f"x{place}": column(values) for place, values in enumerate(columns)},
        directed=directed,
    )
    algorithm = Auto(embedding_dimension=dimension)
    try:
        embedding = train(algorithm, graph, Run())
    except NrlError:
        assert not graph.linked().any()
        return
    has = embedding.embedded()
    assert has[graph.linked()].all()
    assert np.allclose(np.linalg.norm(embedding.vectors, axis=1), has, atol=1e-4)
    assert not has[[not graph.linked()[row] and all(own[row] is None for own in columns) for row in range(8)]].any()
    known = embedding.vectors * (np.arange(8) != 0)[:, None]
    placed = algorithm.infer(graph, Embedding(graph.node_ids, known, embedding.state))
    assert placed.dtype == np.float32
    assert np.isfinite(placed).all()
    assert placed[0].any() >= graph.linked()[0]
    assert len(products._multiply_rows.signatures) <= 1


@pytest.mark.parametrize("dimension", [2, 40, 700])
def test_a_star_a_ring_and_a_clique_with_extreme_weights_get_unit_vectors(dimension):
    star = [(0, leaf) for leaf in range(1, 900)]
    ring = [(900 + node, 900 + (node + 1) % 200) for node in range(200)]
    pairs = np.vstack([star, ring, 1100 + np.argwhere(np.triu(np.ones((100, 100)), 1))])
    weights = 10 ** np.random.default_rng(0).uniform(-300, 300, len(pairs))
    vectors = embed(pairs, dimension=dimension, weights=weights, attributes={"x": junk("text")}).vectors
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-4)


@pytest.fixture(scope="module")
def large():
    random, count = np.random.default_rng(0), 18_000  # more nodes than any sample holds
    sources = random.integers(count, size=60_000)
    return graph_of(
        np.column_stack([sources, (sources + random.integers(40, size=len(sources))) % count]),
        count,
        weights=random.random(len(sources)) + 0.1,
        types=random.integers(2, size=len(sources), dtype=np.int32),
        type_names=("A", "B"),
        attributes={"junk": junk("text", count), "place": column(range(count))},
        directed=True,
    )


def test_neither_threads_nor_the_order_of_links_change_a_byte(large):
    one = train(Auto(), large, Run(threads=1))
    other = train(Auto(), large.with_relationships(np.arange(large.relationship_count)[::-1]), Run(threads=3))
    assert np.array_equal(one.vectors, other.vectors)
    assert all(np.array_equal(array, other.state[key]) for key, array in one.state.items())
    assert sum(array.nbytes for array in one.state.values()) < one.vectors.nbytes / 10


@pytest.mark.parametrize("plain", [False, True])
def test_the_estimate_is_between_the_peak_and_twice_that(large, plain):
    graph = replace(large, attributes={}, types=None, directed=False) if plain else replace(large)
    embed([(0, 1), (1, 2)], 3, attributes={"x": column("aab")})  # loads the libraries
    tracemalloc.start()
    try:
        train(Auto(), graph, Run(threads=2))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak <= Auto().estimate(graph) <= 2 * peak
