"""What the headings of a table mean: plain names, Gephi's, neo4j-admin's and Neptune's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

NODES, RELATIONSHIPS = "nodes", "relationships"

# Written without spaces and underscores. Where a table has several names for one role, the earliest here wins.
_ENDS = [
    ("source", "target"),
    ("src", "dst"),
    ("src", "dest"),
    ("source", "destination"),
    ("from", "to"),
    ("head", "tail"),
    ("subject", "object"),
    ("sourceid", "targetid"),
    ("fromid", "toid"),
    ("startid", "endid"),
    ("fromnodeid", "tonodeid"),
    ("node1", "node2"),
]
_IDS = ["id", "nodeid", "node"]
_TYPES = {NODES: ["type"], RELATIONSHIPS: ["type", "relation", "relationship", "predicate"]}
_LAYOUT = {"label", "name", "text", "features", "weight", "time"}  # properties whose letter case does not count
_MARKS = {
    "id": "id",
    "start_id": "source",
    "from": "source",
    "end_id": "target",
    "to": "target",
    "label": "type",
    "type": "type",
    "ignore": "ignore",
}
_MARKED = re.compile(
    r"(?:~(id|from|to|label)|(.*):\s*(id|start_id|end_id|label|type|ignore)\s*(?:\((.*?)\))?\s*(?:\{(.*)\})?)", re.I
)
_DECLARED = re.compile(r"(.+?):\s*([a-z]+)(?:\((?:single|set)\))?(\[\])?\s*(?:\{(.*)\})?", re.I)


@dataclass(frozen=True)
class Heading:
    name: str
    role: str = "property"  # or id, source, target, type, ignore
    space: str = ""
    declared: str = ""  # the type after a colon, in lower case
    listed: bool = False
    options: str = ""  # neo4j-admin's, from between braces


def marked(cells: Sequence[str]) -> bool:
    """Whether the header is neo4j-admin's or Neptune's, in which only marks give a column a role."""
    return any((heading := _marked(cell)) and heading.role in ("id", "source", "target") for cell in cells)


def parse(cells: Sequence[str], kind: str) -> list[Heading]:
    if marked(cells):
        return [_marked(cell) or _property(cell) for cell in cells]
    folded = [_folded(cell) for cell in cells]
    roles = {next((name for name in _TYPES[kind] if name in folded), None): "type"}
    if kind == NODES:
        roles[next((name for name in _IDS if name in folded), None)] = "id"
    elif ends := next((pair for pair in _ENDS if set(pair) <= set(folded)), None):
        roles |= {ends[0]: "source", ends[1]: "target"}
    return [
        Heading(roles[name], roles[name])
        if name in roles
        else _marked(cell) or _property(cell.lower() if cell.lower() in _LAYOUT else cell)
        for cell, name in zip(cells, folded, strict=True)
    ]


def kind_of(cells: Sequence[str], wanted: str | None = None) -> str | None:
    """What a table with this header holds, or None if it is no header of the wanted kind."""
    for kind, needed in ((RELATIONSHIPS, {"source", "target"}), (NODES, {"id"})):
        if wanted in (None, kind) and needed <= {heading.role for heading in parse(cells, kind)}:
            return kind
    return None


def is_role(cell: str) -> bool:
    """Whether a cell is more likely a heading than an id."""
    return _folded(cell) in ("id", "source", "target", "weight", "type") or _marked(cell) is not None


def _folded(cell: str) -> str:
    return re.sub(r"(?<=\w)[\s_-](?=\w)", "", cell.casefold())


def _marked(cell: str) -> Heading | None:
    match = _MARKED.fullmatch(cell)
    if not match:
        return None
    role = _MARKS[(match[1] or match[3]).lower()]
    if match[2] and role == "type" and not match[3].isupper():
        return None  # rdf:type and rdfs:label are names of properties
    return Heading((match[2] or "").strip() or role, role, (match[4] or "").strip(), options=match[5] or "")


def _property(cell: str) -> Heading:
    if match := _DECLARED.fullmatch(cell):
        return Heading(match[1].strip(), declared=match[2].lower(), listed=bool(match[3]), options=match[4] or "")
    return Heading(cell)
