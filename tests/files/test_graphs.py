import pytest

from nrl_graphdb.core.errors import NrlError
from nrl_graphdb.files import reading
from nrl_graphdb.files.tables import Nodes, ReadOptions
from tests.graphs import DATA, needs_data

GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="w" for="all" attr.name="weight" attr.type="double"><default>1.5</default></key>
<graph edgedefault="undirected">
  <node id="01"><graph><node id="2"/></graph></node>
  <edge id="e" source="2" target="01"><data key="w">0.5</data></edge>
  <edge id="e" source="2" target="01" directed="true"/>
</graph></graphml>"""
GEXF = """<gexf xmlns="http://gexf.net/1.3"><graph defaultedgetype="undirected">
<attributes class="node"><attribute id="0" title="weight" type="float"><default>1.5</default></attribute></attributes>
<nodes><node id="01"/><node id="2"/></nodes>
<edges><edge source="2" target="01" weight="0.5"/><edge source="2" target="01" weight="1.5" type="directed"/></edges>
</graph></gexf>"""
GML = """Creator "graph [ by hand" graph [ directed 0 node [ id "01" weight 1.5 graphics [ x 1 ] ]
node [ id 2 weight 1.5 ] edge [ source 2 target "01" weight 5e-1 ] edge [ source 2 target "01" weight 1.5 ] ]"""
MATRIX = "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 0.5\n3 3 2\n"


@pytest.mark.parametrize(("text", "name"), [(GRAPHML, "g.graphml"), (GEXF, "g.gexf"), (GML, "g.gml")])
def test_direction_defaults_and_parallel_relationships_are_kept(read, text, name):
    assert read("\ufeff" + text, name) == [
        {":id": "01", "weight": 1.5},
        {":id": "2", "weight": 1.5},
        {":from": "2", ":to": "01", "weight": 0.5},
        {":from": "2", ":to": "01", "weight": 1.5},
    ]


def test_labels_as_apoc_writes_them(read):
    text = """<graphml><key id="labels" for="node"/><key id="label" for="edge"/><graph>
    <node id="n0"><data key="labels">:A:B</data></node>
    <edge source="n0" target="n0"><data key="label">KNOWS</data></edge></graph></graphml>"""
    assert read(text, "g.graphml") == [{":id": "n0", ":labels": ";A;B"}, {":from": "n0", ":to": "n0", ":type": "KNOWS"}]


def test_a_symmetric_matrix_gives_each_entry_once(read):
    links = [{":from": "2", ":to": "1", "weight": 0.5}, {":from": "3", ":to": "3", "weight": 2}]
    assert read(MATRIX, "m.mtx") == [{":id": "1"}, {":id": "2"}, {":id": "3"}, *links]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (GRAPHML[:-5], "g.graphml", "not valid XML.*line 7"),
        (GRAPHML.replace('id="2"', 'id="01"'), "g.graphml", "two nodes have the id '01'"),
        (GRAPHML.replace("0.5", "0,5"), "g.graphml", "'0,5'"),
        (GEXF.replace('<node id="2"/>', ""), "g.gexf", "edge 1: the source '2' is not a node"),
        (GEXF, "g.graphml", "<graphml>"),
        (GML[:-1], "g.gml", "not valid GML"),
        (MATRIX.replace("0.5", "0,5"), "m.mtx", "0,5"),
        (MATRIX.replace("3 3 2\n2", "3 3 3\n2"), "m.mtx", "not valid Matrix Market"),
        (MATRIX.replace("3 3 2\n2", "4000000000 4000000000 2\n2"), "m.mtx", "limit"),
        ("<a> <b> <c> .", "g.nt", "not read"),
    ],
)
def test_a_fault_gets_a_message_that_names_it(read, text, name, message):
    with pytest.raises(NrlError, match=message):
        read(text, name)


@needs_data
@pytest.mark.parametrize(
    ("pattern", "counts"),
    [
        ("graphml/air*", (47, 1390)),
        ("graphml/quakers*", (96, 162)),
        ("graphml/political*", (105, 441)),
        ("gephi-csv/*", (96, 162)),
        ("gexf/miserables*", (77, 254)),
        ("gexf/LesMiserables*", (77, 254)),
        ("gexf/celegans*", (306, 2148)),
        ("gml/lesmiserables*", (77, 254)),
        ("gml/polblogs*", (1490, 19090)),
        ("mtx/*", (39, 170)),
        ("neo4j-admin-stocks/*", (3400, 12350)),
    ],
)
def test_public_samples_have_their_published_sizes(pattern, counts):
    tables = [t for path in (DATA / "formats").glob(pattern) for t in reading.read(path, None, ReadOptions(), [])]
    nodes = sum(len(table.ids) for table in tables if isinstance(table, Nodes))
    assert (nodes, sum(len(table.sources) for table in tables if not isinstance(table, Nodes))) == counts
