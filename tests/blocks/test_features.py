from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.preprocessing import normalize

from nrl_graphdb.blocks.features import FeatureEncoding
from nrl_graphdb.blocks.features.terms import MAX_TERMS
from nrl_graphdb.core.errors import NrlError
from nrl_graphdb.core.graph import Point
from nrl_graphdb.core.run import Run
from tests.graphs import column, graph_of


def graph_with(values, **fields):
    values = column(values)
    return graph_of([], len(values), attributes={"p": values}, **fields)


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def encode(values, new=None, run=None, **fields):
    graph = graph_with(values, **fields)
    encoding = FeatureEncoding.fit(graph, run or Run())
    if new is None:
        return encoding.transform(graph).get("p")
    return dense(FeatureEncoding.from_state(encoding.state()).transform(graph_with(new))["p"])


def random():
    return np.random.default_rng(0)


def places(srid, *centres):
    return [Point(srid, tuple(centre + random().normal(0, 0.2, (100, 2))[i])) for centre in centres for i in range(100)]


DAYS = [date(2020, 1, 1) + timedelta(days) for days in range(900)]
CASES = {
    "skewed": (random().lognormal(0, 4, 999).tolist(), 1.0, 1.2, 500.0),
    "outliers": ([*range(100), 1e300, float("inf"), -(10**400)], 10, 11, 90),
    "gap": ([*np.linspace(0, 1, 50), *np.linspace(1000, 1001, 50)], 0.95, 0.9, 1000.9),
    "huge": ([2**62 + i for i in range(200)], 2**62 + 20, 2**62 + 22, 2**62 + 180),
    "ages": (random().normal(40, 12, 3000).astype(int).tolist(), 30, 31, 60),
    "dates": (DAYS, date(2020, 3, 1), datetime(2020, 3, 5, 9, tzinfo=UTC), date(2022, 1, 1)),
    "lists of dates": ([DAYS[i : i + 1 + i % 3] for i in range(800)], DAYS[5:8], [DAYS[9]], DAYS[700:702]),
    "times": ([time(hour) for hour in range(24)], time(23, 55), time(0, 5), time(12)),
    "durations": ([timedelta(hours=i) for i in range(99)], timedelta(1), timedelta(1, 900), timedelta(4)),
    "date line": (
        places(4326, (179.9, 0), (2, 48), (100, -30)),
        *(Point(4326, (x, 0)) for x in (179.99, -179.99, 2)),
    ),
    "cartesian": (places(7203, (0, 0), (9, 9)), *(Point(7203, (x, x)) for x in (0, 0.02, 9))),
    "booleans": ([True, False, True], True, np.True_, False),
    "flags": ([[True, False], [False, True], [True]], [True, False], [True, False, True], [False, True]),
    "categories": (["C++", "C#", "C", "Go", "Go", "C++", "C#"], "C++", "C++", "Go"),
    "tags": ([["a", "b"], ["b"], ["c", "d"], []], ["a", "b"], ["b", "a", "new"], ["c"]),
    "measurements": (
        (random().random((500, 4)) * [1e6, 1, 1, 1]).tolist(),
        *([5e5, 0.1, 0.1, 0.1], [5.2e5, 0.1, 0.12, 0.1], [5e5, 0.9, 0.9, 0.9]),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_close_values_get_similar_rows(case):
    values, *probes = CASES[case]
    one, near, far = encode(values, probes)
    assert one @ near > 0.7
    assert one @ far < 0.3


@pytest.mark.parametrize(
    "texts",
    [
        ("Graph databases, fast!", "a fast GRAPH engine", "boiled potatoes"),
        ("我喜欢机器学习", "机器学习很有趣", "今天天气不错"),
        ("データベースを使う", "このデータベースは速い", "ねこがすき"),
        ("ฉันชอบกินข้าวผัด", "ข้าวผัดอร่อยมาก", "รถไฟวิ่งเร็ว"),
        ("किताब पढ़ना", "नई किताब", "कुतुब मीनार"),
        ("Größe Café", "GRÖSSE cafe\u0301 x", "Привет мир"),
    ],
)
def test_text_in_any_script_is_compared_by_its_words(texts):
    one, near, far = dense(encode(texts))
    assert one @ near > 0.15
    assert one @ far < 0.01


def test_codes_with_neighbouring_numbers_stay_apart():
    codes = random().choice(200, 20_000, p=random().dirichlet(np.ones(200))).tolist()
    one, other = encode(codes, sorted(set(codes))[100:102])
    assert one @ other < 0.3


@pytest.mark.parametrize(("step", "alike"), [(1, False), (8, True)])
def test_links_tell_evenly_used_codes_from_a_quantity(step, alike):
    pairs = [(node, node + step) for node in range(990)]
    graph = graph_of(pairs, 1000, attributes={"p": column(node // 10 for node in range(1000))})
    rows = dense(FeatureEncoding.fit(graph, Run()).transform(graph)["p"])
    assert (rows[500] @ rows[510] > 0.5) == alike


@pytest.mark.parametrize("width", [8, 384])
def test_dense_vectors_keep_their_cosines(width):
    vectors = random().normal(0.1, 1, (50, width)).astype(np.float32)
    assert np.allclose(encode(list(vectors)), normalize(vectors), atol=1e-6)


def test_long_lists_are_not_ruled_by_their_largest_column():
    rows = encode(list(random().normal(size=(200, 50)) * [1e6, *[1] * 49]))
    assert np.square(rows[:, 0]).mean() < 0.05


def test_word_counts_are_sparse_and_rare_words_weigh_more():
    counts = (random().random((200, 100)) < 0.05).astype(int)
    counts[:, 0] = counts[0, 1] = 1
    rows = encode(counts.tolist())
    assert sparse.issparse(rows) and rows.nnz == counts.sum()
    assert rows[0, 1] > 2 * rows[0, 0]
    assert np.allclose(encode(list(counts / 7)).toarray(), normalize(counts))


def test_missing_values_get_zero_rows_and_are_counted():
    run = Run()
    rows = dense(encode([1.5, None, float("nan"), 2.5, " ", []], run=run))
    assert rows.any(axis=1).tolist() == [True, False, False, True, False, False]
    assert run.notes == ["'p' is missing on 4 nodes of 6, and is used on the others."]


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ([7] * 5, "the same on every node"),
        (["x y"] * 5, "the same on every node"),
        ([[1.0, 2.0]] * 5, "the same on every node"),
        ([f"id{i}" for i in range(5)], "different on every node"),
        ([None, float("nan")], "no node has a usable value"),
    ],
)
def test_a_property_that_tells_nothing_is_left_out(values, reason):
    run = Run()
    assert encode(values, run=run) is None
    assert reason in run.notes[0]


def test_a_flag_that_only_some_nodes_have_is_used():
    assert dense(encode([True, None, True])).any(axis=1).tolist() == [True, False, True]


def test_lists_may_differ_in_length_between_labels_only():
    values = [[1, 2], [3, 1], [1, 2, 3], [2, 1, 0], [5, 5, 1]]
    sets = (("A",), ("B",))
    rows = encode(values, labels=np.array([0, 0, 1, 1, 1]), label_sets=sets)
    assert rows.any(axis=1).all() and not (rows[:2] @ rows[2:].T).any()
    with pytest.raises(NrlError, match="'p' of node 1 has 2 numbers, but that of node 2 has 3"):
        encode(values, labels=np.array([0, 1, 1, 1, 1]), label_sets=sets)


@pytest.mark.parametrize("bad", [float("nan"), float("inf"), None])
def test_a_list_with_a_hole_is_refused_in_training_and_ignored_later(bad):
    with pytest.raises(NrlError, match="'p' of node 1 holds NaN"):
        encode([[1, 2], [1, bad]])
    assert not encode([[1, 2], [2, 1]], [[1, bad], [1, 2, 3], "text", {}]).any()


def test_the_vocabulary_is_bounded():
    texts = [" ".join(f"w{i // 2}x{j}" for j in range(100)) for i in range(800)]
    assert encode(texts).shape == (800, MAX_TERMS)


def test_a_stored_state_keeps_its_meaning():
    state = {
        "properties": np.array(["p", "p"]),
        "kinds": np.array(["number", "terms"]),
        "widths": np.array([11, 2]),
        "sparse": np.array([False, True]),
        "0.origin": np.array([0.0]),
        "0.scale": np.array([[0.0, 10.0], [0.0, 1.0]]),
        "1.hashes": np.array([156908512, 1158584717], dtype=np.int32),  # MurmurHash3 of foo and bar
        "1.weights": np.array([3, 4], dtype=np.float32),
    }
    number, text = dense(FeatureEncoding.from_state(state).transform(graph_with([5, "Foo, bar"]))["p"])
    assert np.allclose(number[4:7], np.array([1, 4, 1]) / 18**0.5)
    assert np.allclose(text[11:], [0.6, 0.8])


finite = st.floats(allow_nan=False, allow_infinity=False)
scalars = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.integers(0, 3)
    | st.floats()
    | st.text(st.characters(exclude_categories=()), max_size=8)
    | st.sampled_from(["red", "dark red"])
    | st.dates()
    | st.datetimes(timezones=st.none() | st.just(UTC))
    | st.times()
    | st.timedeltas()
    | st.builds(Point, st.sampled_from([4326, 7203]), st.tuples(st.floats(), finite))
)
values = scalars | st.lists(finite, min_size=5, max_size=5) | st.lists(st.text(max_size=3) | st.dates(), max_size=3)


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(values, min_size=1, max_size=12), st.lists(values | st.lists(scalars, max_size=5), max_size=4))
def test_any_mix_is_encoded_and_a_stored_encoding_repeats_it(known, new):
    graph = graph_with(known)
    encoding = FeatureEncoding.fit(graph, Run())
    state = encoding.state()
    assert all(array.dtype.kind in "biufU" for array in state.values())
    again = FeatureEncoding.from_state(state).transform(graph_with(new + known))
    assert again.keys() == encoding.encoders.keys()
    for name, matrix in encoding.transform(graph).items():
        rows = dense(again[name])
        assert matrix.dtype == rows.dtype == np.float32
        assert np.allclose(rows[len(new) :], dense(matrix), atol=1e-6)
        lengths = np.linalg.norm(rows, axis=1)
        assert (np.isclose(lengths, 1, atol=1e-5) | (lengths == 0)).all()
