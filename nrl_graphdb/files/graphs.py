"""Files that hold a whole graph: GraphML, GEXF, GML and Matrix Market.

NetworkX is always asked for a directed multigraph. Otherwise it turns relationships round and merges or refuses
parallel ones.
"""

import io
import re
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.io
from scipy import sparse

from nrl_graphdb.core.errors import shown
from nrl_graphdb.files import values
from nrl_graphdb.files.sheets import gives_direction
from nrl_graphdb.files.tables import Column, Nodes, Origin, Relationships, Table, text_column

MAX_MATRIX_NODES = 50_000_000

_GEXF = "http://www.gexf.net/1.2draft"
_DRAWING = {"viz", "graphics", "LabelGraphics"}


def read_graphml(data: bytes, origin: Origin) -> list[Table]:
    root, graph = _xml(data, origin, "graphml", "http://graphml.graphdrawing.org/xmlns")
    graph.set("edgedefault", "directed")
    for key in root.iterfind("{*}key"):
        key.attrib.setdefault("attr.name", key.get("id", ""))
    # NetworkX reads the graphs inside nodes only if they are yEd's, and drops the others in silence.
    for node in graph.iterfind(".//{*}node"):
        node.attrib.pop("yfiles.foldertype", None)
    for inner in graph.findall(".//{*}graph"):
        graph.extend(child for child in inner if not child.tag.endswith("}data"))
    for key in root.findall("{*}key"):
        if key.get("for", "all") == "all":  # NetworkX takes a default only from a key for nodes or for edges
            key.set("for", "node")
            ElementTree.SubElement(root, key.tag, key.attrib | {"id": f"{key.get('id')} ", "for": "edge"}).extend(key)
    return _tables(lambda: nx.parse_graphml(ElementTree.tostring(root), force_multigraph=True), origin, "GraphML")


def read_gexf(data: bytes, origin: Origin) -> list[Table]:
    root, graph = _xml(data, origin, "gexf", _GEXF)
    graph.set("defaultedgetype", "directed")
    graph.attrib.setdefault("timeformat", "double")
    if graph.get("timeformat", "").lower() == "datetime":
        graph.set("timeformat", "string")
    for attribute in graph.iterfind("{*}attributes/{*}attribute"):
        if attribute.get("type") not in ("integer", "long", "float", "double", "boolean"):
            attribute.set("type", "string")
    for kind in ("node", "edge"):  # files edited by hand use attributes that they do not declare
        known = {entry.get("id") for entry in graph.iterfind(f"{{*}}attributes[@class='{kind}']/*")}
        used = {value.get("for", "") for value in graph.iterfind(f".//{{*}}{kind}/{{*}}attvalues/*")}
        graph.insert(0, added := ElementTree.Element(f"{{{_GEXF}}}attributes", {"class": kind}))
        for name in sorted(used - known):
            ElementTree.SubElement(added, f"{{{_GEXF}}}attribute", id=name, title=name, type="string")
    return _tables(lambda: nx.read_gexf(io.BytesIO(ElementTree.tostring(root))), origin, "GEXF")


def read_gml(text: str, origin: Origin) -> list[Table]:
    def mend(match: re.Match[str]) -> str:
        if match[1]:
            return f"{match[1]} directed 1 multigraph 1 "
        return f"{match[2]}.0" if match[2] else match[0]  # NetworkX reads 1e-05 as 1, and a key 'e'

    text = re.sub(r'"[^"]*"|#.*|(\bgraph\s*\[)|(?<![\w.])(\d+)(?=[eE][+-]?\d)', mend, text)
    return _tables(lambda: nx.parse_gml(text, label=None), origin, "GML")


def read_matrix(data: bytes, origin: Origin) -> list[Table]:
    """Rows and columns are nodes, numbered from 1 as in the file. Unless the matrix is square they are two kinds."""
    data = data.removeprefix(b"\xef\xbb\xbf").strip() + b"\n"
    try:
        height, width, entries, form, field, symmetry = scipy.io.mminfo(io.BytesIO(data))
        if max(height, width) > MAX_MATRIX_NODES:
            raise origin.error(f"the matrix is {height:,} by {width:,}, and the limit is {MAX_MATRIX_NODES:,} a side.")
        if entries > len(data):
            raise origin.error(f"it promises {entries:,} entries and is too short to hold them.")
        if field == "complex":
            raise origin.error("its entries are complex numbers, and a weight must be real.")
        # SciPy reads as much of a value as makes a number, so that 0,5 would be 0.
        if odd := re.search(rb"(?m)^(?![ \t]*%).*" + (rb"[,.]" if field == "integer" else rb",") + rb".*", data):
            raise ValueError(f"{shown(odd[0].decode(errors='replace'))} is not a line of {field} entries")
        if form == "coordinate":  # each entry once, as it is written
            data = re.sub(f"(?i){symmetry}".encode(), b"general", data, count=1)
        matrix = sparse.coo_array(scipy.io.mmread(io.BytesIO(data)))
    except (ValueError, OverflowError) as error:
        raise origin.error(f"it is not valid Matrix Market: {error}") from None
    if form == "array" and symmetry != "general":
        matrix = sparse.tril(matrix)

    def ids(positions: Any) -> Column:
        return pa.array(positions + 1).cast(pa.large_string())

    sides = [("", height)] if height == width else [("Row", height), ("Column", width)]
    links = Relationships(
        origin=replace(origin, unit="entry"),
        sources=ids(matrix.row),
        targets=ids(matrix.col),
        source_space=sides[0][0],
        target_space=sides[-1][0],
        properties={} if field == "pattern" else {"weight": values.storable(pa.array(matrix.data), "weight", origin)},
    )
    origin = replace(origin, unit="node")
    return [*(Nodes(origin=origin, ids=ids(np.arange(count)), space=space) for space, count in sides), links]


def _xml(data: bytes, origin: Origin, name: str, namespace: str) -> tuple[ElementTree.Element, ElementTree.Element]:
    """The root and its one graph, checked for the faults that NetworkX would pass over."""
    try:
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise origin.error(f"it is not valid XML: {error}.") from None
    if root.tag.rpartition("}")[2] != name:
        raise origin.error(f"it must start with <{name}>. Does its name end as its format's does?")
    theirs = root.tag.removesuffix(name)
    for element in root.iter():  # each version and writer has its own namespace, or none
        tag = element.tag.removeprefix(theirs)
        element.tag = tag if tag.startswith("{") else f"{{{namespace}}}{tag}"
    graphs = root.findall("{*}graph")
    if len(graphs) != 1:
        raise origin.error(f"it must hold one <graph>, and it holds {len(graphs)}.")
    ids = Counter(node.get("id") for node in root.iter(f"{{{namespace}}}node"))
    for node, count in ids.items():
        if not node or count > 1:
            raise origin.error(f"two nodes have the id {shown(node)}." if node else "a node has no id.")
    for row, edge in enumerate(root.iter(f"{{{namespace}}}edge")):
        for end in ("source", "target"):
            if edge.get(end) not in ids:
                raise replace(origin, unit="edge").error(f"the {end} {shown(edge.get(end))} is not a node.", row)
        edge.set("id", str(row))  # edges with the same id would be merged
        edge.attrib.pop("directed", None)
        if edge.get("type") != "mutual":
            edge.attrib.pop("type", None)
    return root, graphs[0]


def _tables(parse: Callable[[], Any], origin: Origin, format_name: str) -> list[Table]:
    try:
        with warnings.catch_warnings(action="ignore"):
            graph = parse()
    except Exception as error:  # NetworkX meets a malformed file with errors of every kind
        cause = f"unexpected {error}" if isinstance(error, KeyError) else error
        raise origin.error(f"it is not valid {format_name}: {cause}") from None
    edges = list(graph.edges(data=True))
    if format_name == "GEXF":
        for *_, data in edges:
            del data["id"]

    def columns(rows: list[dict[str, Any]], unit: str) -> dict[str, Column]:
        defaults = graph.graph.get(f"{unit}_default", {})
        rows = [{name: value for name, value in (defaults | row).items() if name not in _DRAWING} for row in rows]
        return values.from_dicts(rows, replace(origin, unit=unit))

    ids = text_column([str(node) for node in graph])
    of_nodes = columns([data for _, data in graph.nodes(data=True)], "node")
    of_edges = columns([data for *_, data in edges], "edge")
    if "id" in of_nodes and not (other := of_nodes.pop("id")).equals(ids):
        of_nodes["id_attribute"] = other
        origin.note("the attribute 'id' is stored as 'id_attribute', since 'id' holds the id of the node.")
    # TinkerPop writes labelV and labelE. APOC writes labels as ':A:B', and the type as label.
    apoc = "labels" in of_nodes and all(str(text)[0] == ":" for text in of_nodes["labels"].drop_null().to_pylist())
    labels = _take(of_nodes, "labelV", "labels" if apoc else "type")
    types = _take(of_edges, "labelE", "label" if apoc else "type")
    return [
        Nodes(
            origin=replace(origin, unit="node"),
            ids=ids,
            labels=pc.replace_substring(labels, ":", ";") if apoc else labels,
            properties=of_nodes,
        ),
        Relationships(
            origin=replace(origin, unit="edge"),
            sources=text_column([str(edge[0]) for edge in edges]),
            targets=text_column([str(edge[1]) for edge in edges]),
            types=None if types is None or gives_direction(types) else types,
            properties=of_edges,
        ),
    ]


def _take(columns: dict[str, Column], *names: str) -> Column | None:
    return next((columns.pop(name) for name in names if name in columns and values.is_text(columns[name])), None)
