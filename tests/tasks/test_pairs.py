import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from nrl_graphdb.tasks.pairs import Links, among, hold_out, non_links
from nrl_graphdb.tasks.scorers import CommonNeighbours, Popularity
from tests.graphs import graph_of, planted_pairs

triples = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(0, 2)), min_size=1, max_size=60)


def links_of(rows):
    return Links(*np.array(rows, dtype=np.int32).T).distinct()


@settings(derandomize=True, deadline=None)
@given(triples, st.lists(st.integers(0, 2), min_size=6, max_size=6))
def test_non_links_are_unlinked_and_fit_the_labels(rows, labels):
    links, labels = links_of(rows), np.array(labels)
    assume(len(links))
    linked = {frozenset(row[:2]) for row in rows}
    free = {(a, b) for a in range(6) for b in range(6) if a != b and {a, b} not in linked}
    kinds = {(labels[a], labels[b]) for a, b in free}
    found = non_links(links, labels, links.pairs, np.random.default_rng(0))
    assert set(zip(found.sources, found.targets, strict=True)) <= free
    assert list(zip(labels[found.sources], labels[found.targets], strict=True)) == [
        kind for kind in zip(labels[links.sources], labels[links.targets], strict=True) if kind in kinds
    ]


def test_the_last_non_link_of_an_almost_complete_graph_is_found():
    links = links_of([(a, b, 0) for a in range(40) for b in range(a) if (a, b) != (9, 3)])
    found = non_links(links, np.zeros(40, int), links.pairs, np.random.default_rng(0))
    assert len(found) == len(links)
    assert set(found.sources) | set(found.targets) == {3, 9}


def test_a_rare_type_is_both_hidden_and_kept():
    links = links_of([(a, a + 1, 0) for a in range(300)] + [(0, 7, 1), (2, 3, 1)])
    for seed in range(10):
        hidden = among(links.pairs, hold_out(links, 0.1, np.random.default_rng(seed)))
        assert hidden[links.types == 1].sum() == 1
        assert hidden[links.types == 0].sum() in (30, 31)


def test_baselines_score_pairs_and_rows_alike():
    neighbours = graph_of(planted_pairs()).adjacency.astype(bool)
    dense, nodes = neighbours.toarray().astype(int), np.arange(90)
    for scorer, expected in ((CommonNeighbours, dense @ dense), (Popularity, np.outer(dense.sum(0), dense.sum(0)))):
        assert (scorer(neighbours).rows(nodes) == expected).all()
        assert (scorer(neighbours).pairs(nodes.repeat(90), np.tile(nodes, 90)) == expected.ravel()).all()
