"""Walks follow links with the right chances."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from nrl_graphdb.blocks.draws import alias_table
from nrl_graphdb.blocks.walks import RandomWalks
from nrl_graphdb.core.run import Run
from tests.graphs import graph_of, planted_pairs

seeded = settings(derandomize=True, deadline=None, max_examples=60)
factors = st.sampled_from([1e-6, 0.001, 0.25, 1.0, 4.0, 1000.0, 1e6])


def corpus_of(graph, per_node=10, length=20, p=1.0, q=1.0):
    return RandomWalks(graph.adjacency, Run(), per_node=per_node, length=length, return_factor=p, in_out_factor=q)


def all_of(corpus, first=0, count=None):
    walks = np.empty((count or corpus.count, corpus.length), dtype=np.int32)
    corpus.fill(first, walks)
    return walks


def assert_counts(counts, chances):
    """Each row of counts is a believable sample of that row of chances."""
    totals = counts.sum(axis=-1, keepdims=True)
    assert not counts[chances == 0].any()
    tails = np.minimum(stats.binom.cdf(counts, totals, chances), stats.binom.sf(counts - 1, totals, chances))
    assert tails.min() > 1e-8


def by_row(weights):
    return weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)


@seeded
@given(st.lists(st.lists(st.sampled_from([1e-12, 0.1, 1, 1, 2, 3, 1e3]), min_size=1, max_size=40), min_size=1))
def test_an_alias_table_holds_the_chances(runs):
    offsets = np.cumsum([0, *map(len, runs)])
    chances = np.concatenate([by_row(np.array(run, dtype=float)) for run in runs])
    table = alias_table(offsets, np.arange(len(chances), dtype=np.int32), chances)
    low, sizes = table[:, 0] / 2**32, np.repeat(np.diff(offsets), np.diff(offsets))
    held = np.bincount(table[:, 1:].ravel(), (np.stack([low, 1 - low]) / sizes).T.ravel())
    np.testing.assert_allclose(held, chances, atol=1e-9)


@seeded
@given(
    st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11), st.sampled_from([1e-300, 1, 2.5, 1e90])), min_size=1),
    st.booleans(),
    factors,
    factors,
)
def test_steps_follow_links_and_walks_end_only_at_sinks(links, directed, p, q):
    weights = np.array([link[2] for link in links], dtype=float)
    graph = graph_of([link[:2] for link in links], weights=weights, directed=directed)
    linked = graph.adjacency.toarray() > 0
    walks = all_of(corpus_of(graph, p=p, q=q))
    assert np.bincount(walks[:, 0]).tolist() == [10] * graph.node_count
    here, there = walks[:, :-1].ravel(), walks[:, 1:].ravel()
    assert ((there >= 0) == ((here >= 0) & linked.any(axis=1)[here])).all()
    assert linked[here[there >= 0], there[there >= 0]].all()


@pytest.mark.parametrize("scale", [1e-310, 1, 1e300])
def test_weighted_steps_have_the_chances_of_their_weights(scale):
    pairs = planted_pairs(1, 12, inside=0.5)
    weights = np.random.default_rng(0).lognormal(size=len(pairs))
    walks = all_of(corpus_of(graph_of(pairs, weights=weights * scale), per_node=2000))
    counts = np.zeros((12, 12))
    np.add.at(counts, (walks[:, :-1], walks[:, 1:]), 1)
    assert_counts(counts, by_row(graph_of(pairs, weights=weights).adjacency.toarray()))


@pytest.mark.parametrize("kind", ["plain", "weighted", "directed"])
@pytest.mark.parametrize(("p", "q"), [(0.25, 0.25), (0.1, 3), (4, 0.5), (0.001, 1000), (1000, 0.001), (1000, 1000)])
def test_second_order_steps_have_the_chances_of_the_paper(kind, p, q):
    generator = np.random.default_rng(0)
    pairs = [*planted_pairs(2, 7, inside=0.8, across=0.05), *((0, leaf) for leaf in range(14, 44)), (14, 15)]
    if kind == "directed":
        pairs += [(b, a) for a, b in pairs if generator.random() < 0.7]
    weights = None if kind == "plain" else generator.lognormal(sigma=2, size=len(pairs))
    graph = graph_of(pairs, weights=weights, directed=kind == "directed")
    strengths = graph.adjacency.toarray()
    bias = np.where(np.eye(44), 1 / p, np.where(strengths > 0, 1, 1 / q))
    walks = all_of(corpus_of(graph, per_node=3000, length=6, p=p, q=q))
    steps = np.lib.stride_tricks.sliding_window_view(walks, 3, axis=1).reshape(-1, 3)
    counts = np.zeros((44, 44, 44))
    np.add.at(counts, tuple(steps[steps[:, 2] >= 0].T), 1)
    assert_counts(counts, by_row(bias[:, None, :] * strengths))


@pytest.mark.parametrize(("p", "q", "returning"), [(1e-6, 1, 1 / 1.2), (1, 1e6, 1 / 1.2), (1e6, 1e6, 0), (1, 1e-6, 0)])
def test_extreme_factors_hold_on_a_hub(p, q, returning):
    star = graph_of([(0, leaf) for leaf in range(1, 200_002)])
    walks = all_of(corpus_of(star, length=3, p=p, q=q), count=20_000)
    walks = walks[walks[:, 0] > 0]
    assert (walks[:, 1] == 0).all()
    assert np.mean(walks[:, 0] == walks[:, 2]) == pytest.approx(returning, abs=0.01)


def test_a_walk_depends_only_on_its_number_even_past_32_bits():
    corpus = corpus_of(graph_of(planted_pairs(2, 32)), per_node=2**40, p=0.5, q=2)
    far = all_of(corpus, 2**32, 200)
    assert np.array_equal(far[70:], all_of(corpus, 2**32 + 70, 130))
    near = all_of(corpus, 0, 200)
    assert np.array_equal(far[:, 0], near[:, 0])
    assert (far != near).any(axis=1).all()


@pytest.mark.parametrize("directed", [False, True])
def test_visits_are_close_to_the_counts(directed):
    corpus = corpus_of(graph_of(planted_pairs(), directed=directed), per_node=300)
    walks = all_of(corpus)
    walks = walks[walks[:, 1] >= 0]
    np.testing.assert_allclose(corpus.visits(), np.bincount(walks[walks >= 0]), rtol=0.2)
