import datetime
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nrl_graphdb.adapter import loading as cypher
from nrl_graphdb.adapter import loading_values
from nrl_graphdb.core.errors import CancelledError, NrlError
from nrl_graphdb.operations import loading
from tests.graphs import DATA, needs_data

pytestmark = pytest.mark.every_version


@pytest.fixture
def load(driver, save):
    """Load files given by their text."""
    names = (f"{number}.csv" for number in range(100))

    def run(*texts, **options):
        return loading.load(driver, None, [save(t, next(names)) if isinstance(t, str) else t for t in texts], **options)

    return run


@pytest.fixture
def ask(driver):
    return lambda query: [tuple(record) for record in driver.execute_query(query).records]


def created(summary):
    return summary["nodesCreated"], summary["relationshipsCreated"]


def sizes(ask):
    return ask("RETURN COUNT { () }, COUNT { ()-->() }")[0]


def test_two_graphs_with_no_labels_are_not_merged_unasked(load, ask):
    load("id,topic,score\n1,physics,NaN\n2,maths,1.5\n")
    assert created(load("id,topic,score,year\n1,physics,NaN,2001\n")) == (0, 0)
    with pytest.raises(NrlError, match=r"line 3: a :Node node with the id '2' has another 'topic'.*--label Node"):
        load("id,topic\n3,left\n2,right\n")
    assert ask("MATCH (n) RETURN n.topic ORDER BY n.id") == [("physics",), ("maths",)]
    load("id,topic\n2,right\n", label="Node")
    assert ask("MATCH (n) RETURN n.topic ORDER BY n.id") == [("physics",), ("right",)]


def test_loading_twice_adds_nothing_and_parallel_relationships_stay(load, ask):
    files = "id,type,age,features\n01,A;B,3,1\n1,,,\n", "source,target,type,time\n01,1,T,5\n01,1,T,5\n01,1,,6\n1,1,T,\n"
    assert created(load(*files)) == (2, 4)
    ask("MATCH ()-[r]->() SET r.mine = 1")
    assert created(load(*files)) == (0, 0)
    assert ask("MATCH (n) RETURN size(labels(n)), properties(n) ORDER BY n.id") == [
        (2, {"id": "01", "age": 3, "features": [0, 1]}),
        (1, {"id": "1"}),
    ]
    more = load("source,target,type,time\n01,1,T,7\n01,1,T,5\n")
    assert (created(more), more["nodesMatched"]) == ((0, 1), 2)
    assert ask("MATCH ()-[r]->() RETURN type(r), r.time ORDER BY r.time") == [
        ("T", 5),
        ("T", 5),
        ("LINK", 6),
        ("T", 7),
        ("T", None),
    ]


def test_a_second_file_updates_values_and_labels(load, ask):
    load("id,type,a,b,features\nx,A,1,2,3\n")
    assert created(load("id,type,a,b,features\nx,A;B,5,,0\n")) == (0, 0)
    assert ask("MATCH (n:A:B) RETURN properties(n)") == [({"id": "x", "a": 5, "b": 2, "features": [1, 0, 0, 0]},)]


def test_the_users_other_nodes_are_left_alone(load, ask):
    ask("CREATE (:Customer {id: 'a'}), (:_NrlModel:Node {id: 'b'})")
    assert created(load("source,target\na,b\n")) == (2, 1)
    assert created(load("id,x\na,1\nb,1\n")) == (0, 0)
    assert ask("MATCH (n:Customer|_NrlModel) RETURN keys(n), COUNT { (n)--() }") == [(["id"], 0)] * 2


def test_a_label_names_the_users_own_nodes(load, ask):
    ask("CREATE (:Customer {id: 1}), (:Customer {id: 2})")
    assert created(load("id,x\n1,5\n", "source,target\n1,2\n", label="Customer", relationship_type="KNOWS")) == (0, 1)
    assert ask("MATCH (a)-[:KNOWS]->(b) RETURN a.id, a.x, b.id") == [(1, 5, 2)]


def test_ends_may_come_from_earlier_loads(load, ask):
    load("id,type\np,Paper\n1,Paper\n")
    assert created(load("id,type\na,Author\n", "source,target\np,a\n")) == (1, 1)
    load("id,type\n1,Author\n")
    with pytest.raises(NrlError, match="line 2: the source '1' could be either"):
        load("source,target\n1,p\n")
    assert created(load("source,target\n1,p\n", label="Paper")) == (0, 1)
    assert created(load("source,target\n1,p\n", label="Other")) == (2, 1)


@pytest.mark.parametrize("together", [True, False])
def test_id_spaces(load, ask, together):
    files = "id:ID(P),:LABEL\n1,Thing;Person\n", "id:ID(M),:LABEL\n1,Thing;Movie\n", ":START_ID(P),:END_ID(M)\n1,1\n"
    for part in ([files] if together else [[file] for file in files]) * 2:
        load(*part)
    assert sizes(ask) == (2, 1)
    assert ask("RETURN COUNT { (:Person)-->(:Movie) }") == [(1,)]


def test_id_spaces_that_share_a_label_stay_apart(load, ask):
    files = "k:ID(P),:LABEL\n1,Thing\n", "k:ID(M),:LABEL\n1,Thing\n", ":START_ID(P),:END_ID(M)\n1,1\n"
    assert [created(load(*files)) for _ in range(2)] == [(2, 1), (0, 0)]
    assert ask("MATCH (a:Thing:P)-->(b:Thing:M) RETURN a.k, b.k") == [("1", "1")]
    load("k:ID(A),:LABEL\n1,Item\n")
    with pytest.raises(NrlError, match="id space A"):
        load("k:ID(B),:LABEL\n1,Item\n")


def test_a_matrix_that_is_not_square_is_bipartite(load, ask, save):
    load(save("%%MatrixMarket matrix coordinate pattern general\n1 2 1\n1 1\n", "m.mtx"))
    assert (sizes(ask), ask("RETURN COUNT { (:Row {id: '1'})-->(:Column {id: '1'}) }")) == ((3, 1), [(1,)])


@pytest.mark.parametrize("name", ["a`b", "x\\u0060) DETACH DELETE n //", 'it\'s "a" \\', "$c0 {x}", "股票 😀"])
def test_names_stay_text(load, ask, name):
    cell = '"' + name.replace('"', '""') + '"'
    key = '"' + name.replace('"', '""') + ' key:ID"'
    nodes, links = f"{key},:LABEL,{cell}\na,{cell},v\n", f"source,target,type,{cell}\na,a,{cell},w\n"
    for texts in ([nodes], [links], [nodes, links + "a,a,T,w\n"]):
        load(*texts)
    assert ask("MATCH (n) RETURN labels(n), properties(n)") == [([name], {f"{name} key": "a", name: "v"})]
    found = ask("MATCH ()-[r]->() RETURN type(r), properties(r)")
    assert sorted(found, key=lambda row: row[0] == "T") == [(name, {name: "w"}), ("T", {name: "w"})]


def test_points_and_times_are_stored_as_such_and_recognised_again(load, ask, tmp_path):
    text = (
        ":START_ID,:END_ID,d:date[],t:datetime,l:localtime,z:time,u:duration,p:point\n"
        'a,b,2024-01-31;2024-02-01,2024-01-31T10:00+01:00[Europe/Paris],10:30,10:30+02:00,P1M2DT3S,"{x: 1, y: 2}"\n'
    )
    moment = datetime.datetime(2024, 1, 31, 10, 30)
    columns = {
        "naive": pa.array([1_700_000_000_123_456_789], pa.timestamp("ns")),
        "zoned": pa.array([moment], pa.timestamp("us", "Asia/Tokyo")),
        "zoned finely": pa.array([[1_700_000_000_123_456_789]], pa.list_(pa.timestamp("ns", "Europe/Paris"))),
        "span": [datetime.timedelta(days=-1, seconds=5)],
        "day": [moment.date()],
        "hour": [moment.time()],
        "nan": [float("nan")],
        "raw": [b"\0\1"],
        "short": pa.array([[0.1]], pa.list_(pa.float32())),
        "none": pa.array([[]], pa.list_(pa.int8())),
    }
    pq.write_table(pa.table({"source": ["b"], "target": ["a"], **columns}), tmp_path / "r.parquet")
    assert [created(load(text, tmp_path / "r.parquet")) for _ in range(2)] == [(2, 2), (0, 0)]
    assert ask("MATCH ({id: 'a'})-[r]->() RETURN r.d[1].month, r.t.timezone, r.u.months, r.p.y") == [
        (2, "Europe/Paris", 1, 2.0)
    ]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("source,target\na,a\n\na,zz\nyy,a\n", r"line 4: the target 'zz' is in no node file.*2 ids"),
        ("id\nb\nc\nb\n", "line 4: the id 'b' is on line 2 too"),
        ("id\na\n", "is on line 2 of .* too"),
        ("id,type\nb,_NrlModel\n", "kept for nrl"),
        (":ID,d:date\nb,2024-01-31\nc,2024-02-30\nd,2024-03-01\n", "line 3: 'd' must be a date"),
        (":ID,p:point\nb,here\n", "line 2: 'p' must be a point"),
        (":START_ID(X),:END_ID\na,a\n", "No node file has that id space"),
        ("id,text\nb," + "x" * 17_000_000, "line 2: the values take 17 MB"),
    ],
    ids=range(8),
)
def test_a_bad_file_changes_nothing(load, ask, bad, message):
    with pytest.raises(NrlError, match=message):
        load("id\na\n", bad)
    assert sizes(ask) == (0, 0)
    assert not ask("SHOW INDEXES WHERE type <> 'LOOKUP'")


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(loading_values, "BATCH_BYTES", 100_000)
    monkeypatch.setattr(loading, "AT_ONCE_BYTES", 0)
    monkeypatch.setattr(cypher, "_READ", 100)


def test_a_file_that_breaks_a_constraint_changes_nothing(load, ask):
    ask("CREATE CONSTRAINT FOR (n:B) REQUIRE n.mail IS UNIQUE")
    with pytest.raises(NrlError, match="Nothing was written"):
        load("id,type,mail\n1,A,x\n2,B,y\n3,B,y\n")
    assert sizes(ask) == (0, 0)


@pytest.mark.parametrize("stop_at", [0.05, 0.5])
def test_an_interrupted_load_is_completed_by_running_it_again(load, ask, small_batches, stop_at):
    random = np.random.default_rng(0)
    rows = [(str(a), str(b), f"T{t}", w) for a, b, t, w in random.integers(0, [300, 300, 2, 2], (1500, 4)).tolist()]
    rows += [("hub", str(b % 100), "T0", 1) for b in range(300)]
    text = "source,target,type,weight\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)

    def interrupt(phase, done):
        if phase == "writing" and done > stop_at:
            raise CancelledError

    with pytest.raises(CancelledError):
        load(text, progress=interrupt)
    assert (0, 0) < sizes(ask) < (301, len(rows))
    load(text)
    assert created(load(text)) == (0, 0)
    assert Counter(ask("MATCH (a)-[r]->(b) RETURN a.id, b.id, type(r), r.weight")) == Counter(rows)
    assert sizes(ask)[0] == 301


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=80))
def test_each_relationship_is_scheduled_once_and_lanes_share_no_node(pairs):
    ends = np.array(pairs)
    stages = cypher.schedule(ends[:, 0], ends[:, 1])
    assert sorted(np.concatenate([lane for stage in stages for lane in stage])) == list(range(len(pairs)))
    assert not any(set(ends[one].flat) & set(ends[other].flat) for one, other in stages)


@needs_data
def test_public_graphs(load, ask):
    with pytest.raises(NrlError, match=r"edges_dangling.csv.gz, line 2: .* 15 ids"):
        load(DATA / "citeseer" / "nodes.csv.gz", DATA / "citeseer" / "edges_dangling.csv.gz")
    assert created(load(*(DATA / "polblogs").iterdir())) == (1490, 19090)
    assert created(load(DATA / "nations" / "train.csv.gz")) == (14, 1592)
    stocks = DATA / "formats" / "neo4j-admin-stocks"
    assert created(load(*(stocks / f"{name}.csv" for name in ("stock", "concept", "industry")))) == (3400, 0)
    assert created(load(*stocks.glob("stock_*"))) == (0, 12350)
