"""Nodes as programs and people name them: by a key property, or by element id."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nrl_graphdb.adapter import schema
from nrl_graphdb.adapter.cypher import BOOKKEEPING, any_of, quoted
from nrl_graphdb.adapter.port import Node, Transaction
from nrl_graphdb.adapter.properties import element_ids, missing_property, read_column
from nrl_graphdb.core.arrays import Array, Ids
from nrl_graphdb.core.errors import NrlError, closest, shown
from nrl_graphdb.core.graph import present


@dataclass(frozen=True)
class Key:
    """Names one node by any of `values`, as its `property` or else its element id. A label lets an index help."""

    values: tuple[Any, ...]
    property: str | None = None
    label: str | None = None


def resolve(tx: Transaction, keys: Sequence[Key]) -> dict[Key, Node]:
    """One query for each way of naming. No match, or several, is an error."""
    found = {}
    for name, label in dict.fromkeys((key.property, key.label) for key in keys):
        group = [key for key in keys if (key.property, key.label) == (name, label)]
        field = "elementId(n)" if name is None else f"n.{quoted(name)}"
        matches: dict[Any, set[int]] = {}
        for row in tx.query(
            f"MATCH (n{any_of([label] if label else None)}) WHERE {field} IN $values AND NOT n:{BOOKKEEPING}"
            f" RETURN {field} AS value, id(n) AS id",
            values=[value for key in group for value in key.values],
        ):
            matches.setdefault(tx.native(row["value"]), set()).add(row["id"])
        for key in group:
            ids = set().union(*(matches.get(value, ()) for value in key.values))
            if len(ids) != 1:
                raise _not_one(tx, key, len(ids))
            found[key] = Node(ids.pop())
    return found


def names_of(tx: Transaction, ids: Ids, key_property: str | None) -> Array:
    """Each node's key, None where it has none; or for no `key_property`, its element id."""
    distinct, back = np.unique(ids, return_inverse=True)
    return (element_ids(tx, distinct) if key_property is None else read_column(tx, distinct, key_property))[back]


def shown_as(tx: Transaction, ids: Ids, key_property: str | None) -> Array:
    """As `names_of`, but a node that lacks the key is named by its element id."""
    names = names_of(tx, ids, key_property)
    if key_property is not None and (lacking := ~present(names)).any():
        if key_property not in tx.value("CALL db.propertyKeys() YIELD propertyKey RETURN collect(propertyKey)"):
            raise missing_property(tx, "keyProperty", key_property, np.unique(ids))
        names[lacking] = element_ids(tx, ids[lacking])
    return names


def _not_one(tx: Transaction, key: Key, count: int) -> NrlError:
    if key.property is None:
        return NrlError(f"No node has the element id {shown(key.values[0])}. To name nodes by a property, say which.")
    kind, what = f":{key.label} node" if key.label else "node", f"{key.property} = {shown(key.values[0])}"
    if count:
        return NrlError(f"{count:,} {kind}s have {what}. Name the label too, or use a property that tells them apart.")
    if key.label:
        schema.require_labels(tx, "Naming a node", [key.label])
    match = f"MATCH (n{any_of([key.label] if key.label else None)}) WHERE NOT n:{BOOKKEEPING}"
    values = tx.value(
        f"{match} WITH n.{quoted(key.property)} AS value WHERE value IS NOT NULL WITH value LIMIT 2000"
        " RETURN collect(coalesce(toStringOrNull(value), ''))"
    )
    if values:
        return NrlError(f"No {kind} has {what}.{closest(str(key.values[0]), values) if len(values) < 2000 else ''}")
    known = tx.value(f"{match} WITH n LIMIT 2000 UNWIND keys(n) AS key RETURN collect(DISTINCT key)")
    return NrlError(f"No {kind} has the property '{key.property}'.{closest(key.property, known)}")
