"""From a sheet of cells to a table of nodes or relationships."""

import math
import re

import pyarrow as pa
import pyarrow.compute as pc

from nrl_graphdb.core.errors import closest, shown
from nrl_graphdb.files import headers, values
from nrl_graphdb.files.headers import NODES, RELATIONSHIPS, Heading
from nrl_graphdb.files.tables import Column, Nodes, Origin, Property, Relationships, Sheet, Table, first, text_column

_NEEDS = {NODES: "a column id", RELATIONSHIPS: "columns source and target"}


def table_of(sheet: Sheet, wanted: str | None) -> Table:
    origin, kind = sheet.origin, _kind(sheet, wanted)
    roles: dict[str, tuple[Heading, Column]] = {}
    properties: dict[str, Property] = {}
    labels = []
    for position, heading in enumerate(headers.parse(sheet.headings, kind)):
        cell, column = sheet.headings[position], sheet.columns[position]
        if heading.role == "ignore" or (not cell and column.null_count == len(column)):
            continue
        if not cell:
            if position:
                raise origin.error(f"column {position + 1} has a value but no heading.", first(column.is_valid()))
            origin.note("left out the first column, which has no heading.")  # the row numbers of pandas and R
            continue
        if sheet.typed:
            column = values.storable(column, cell, origin)
            column = values.blank_to_null(column) if values.is_text(column) else column
        if heading.role == "type" and kind == NODES:
            labels.append(_names(column, cell, origin))
        elif heading.role == "type" and gives_direction(column):
            origin.note(f"'{cell}' says Directed or Undirected, as Gephi writes it, so it gives no relationship type.")
        elif heading.role == "property" or (heading.role == "id" and kind == RELATIONSHIPS):
            name, value = _property(heading, cell, column, sheet, kind)
            if name in properties:
                raise origin.error(f"two columns are called '{name}'.")
            properties[name] = value
        elif heading.role in roles:
            raise origin.error(f"two columns give the {heading.role}; the second is '{cell}'.")
        else:
            roles[heading.role] = heading, _names(column, cell, origin)
            if heading.role != "type" and column.null_count:
                raise origin.error(f"'{cell}' is empty.", first(column.is_null()))
    if kind == RELATIONSHIPS:
        (source, sources), (target, targets) = roles["source"], roles["target"]
        return Relationships(
            origin=origin,
            sources=sources,
            targets=targets,
            source_space=source.space,
            target_space=target.space,
            types=roles["type"][1] if "type" in roles else None,
            properties=properties,
        )
    key, ids = roles["id"]
    if key.name in properties:
        raise origin.error(f"two columns are called '{key.name}'.")
    if len(ids) > 2 and ids[-1].as_py().casefold().endswith(("total", "sum")) and any(map(_sums, properties.values())):
        raise origin.error("this is a row of totals, not a node. Delete it.", len(ids) - 1)
    if label := re.search(r"\blabel\s*:\s*['\"]?([^,'\"]+)", key.options):
        labels.append(text_column([label[1].strip()] * len(ids)))
    joined = pc.binary_join_element_wise(*labels, text_column([";"])[0], null_handling="replace") if labels else None
    return Nodes(origin=origin, ids=ids, key=key.name, space=key.space, labels=joined, properties=properties)


def gives_direction(column: Column) -> bool:
    """Whether a column `type` is Gephi's. DIRECTED in capitals alone is what a director did."""
    found = set(pc.unique(column).drop_null().to_pylist())
    return bool(found) and found <= {"Directed", "Undirected", "Mutual", "directed", "undirected", "UNDIRECTED"}


def _kind(sheet: Sheet, wanted: str | None) -> str:
    if kind := headers.kind_of(sheet.headings, wanted):
        if kind == NODES and headers.marked(sheet.headings) and headers.kind_of(sheet.headings) == RELATIONSHIPS:
            raise sheet.origin.error("it holds relationships. Give it with --relationships.")
        return kind
    other = headers.kind_of(sheet.headings)
    advice = f"It seems to hold {other}, so give it with --{other}, or say" if other else "Say"
    needs = _NEEDS[wanted] if wanted else " or ".join(_NEEDS.values())
    raise sheet.origin.error(
        f"it needs {needs}, and its header is {shown(', '.join(sheet.headings))}. {advice} which column is which,"
        f" as in --rename NAME={'id' if wanted == NODES else 'source'}."
    )


def _sums(column: Property) -> bool:
    if not isinstance(column, pa.Int64Array | pa.DoubleArray) or not (last := column[-1].as_py()):
        return False
    return math.isclose(last, pc.sum(column[:-1]).as_py() or 0)


def _names(column: Column, cell: str, origin: Origin) -> Column:
    """Ids, labels or types as text."""
    if pa.types.is_large_list(column.type) and pa.types.is_large_string(column.type.value_type):
        return pc.binary_join(column, text_column([";"])[0])
    try:
        # pandas turns whole numbers into floats on the least occasion.
        return (column.cast(pa.int64()) if pa.types.is_floating(column.type) else column).cast(pa.large_string())
    except pa.ArrowException:
        raise origin.error(f"'{cell}' must hold text or whole numbers, but it holds {column.type}.") from None


def _property(heading: Heading, cell: str, column: Column, sheet: Sheet, kind: str) -> tuple[str, Property]:
    name, origin, marked = heading.name, sheet.origin, headers.marked(sheet.headings)
    if heading.declared and heading.declared not in values.TYPES:
        if marked:
            raise origin.error(f"the type in '{cell}' is unknown.{closest(heading.declared, values.TYPES)}")
        name = cell
    elif heading.declared and values.is_text(column):
        if re.search("timezone|crs", heading.options, re.I):
            raise origin.error(f"the options in '{cell}' are not supported. Put the time zone or crs in each value.")
        # Neptune's Date takes a time of day too.
        timed = heading.declared == "date" and pc.any(pc.match_substring(column, ":")).as_py()
        return name, values.declared(column, name, origin, "datetime" if timed else heading.declared, heading.listed)
    if not values.is_text(column) or heading.role == "id":
        return name, column
    numeric = kind == RELATIONSHIPS and (
        name == "weight" or (name == "time" and values.all_numbers(column.drop_null()[:1]))
    )
    if marked and not numeric:
        return name, column  # both formats define a column with no type as text
    if sheet.decimal_comma and (row := values.may_be_thousands(column)) is not None:
        doubt = f"the point in {column[row]} may separate thousands. If it is a decimal point, head it {name}:float."
        if numeric:
            raise origin.error(f"in a file with semicolons, {doubt} If not, take it out.", row)
        origin.note(f"'{name}' stays text, since {doubt}")
        return name, column
    if numeric:
        return name, values.numbers(column, name, origin)
    if kind == NODES and name == "label":
        return name, values.classes(column, name, origin, sheet.typed)
    if kind == NODES and name == "features":
        return name, values.features(column, name, origin)
    if sheet.typed or name in ("name", "text"):
        return name, column
    return name, values.inferred(column, name, origin, sheet.decimal_comma)
