"""Reads a selection into a Graph, in parts, so that nothing holds an object for each relationship."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from nrl_graphdb.adapter import schema
from nrl_graphdb.adapter.cypher import BOOKKEEPING, any_of, as_weight, by_id, quoted
from nrl_graphdb.adapter.port import Links, Nodes, Transaction, joined
from nrl_graphdb.adapter.properties import missing_property, read_column
from nrl_graphdb.adapter.rows import ABSENT, Rows
from nrl_graphdb.adapter.selection import Selection
from nrl_graphdb.adapter.user_query import query_links
from nrl_graphdb.core.arrays import Array, Ids, Mask
from nrl_graphdb.core.errors import NrlError, closest, shown
from nrl_graphdb.core.graph import MAX_NODES, Graph, present
from nrl_graphdb.core.weights import usable, weighted


def read_graph(tx: Transaction, selection: Selection, notes: list[str]) -> Graph:
    """The selected nodes, in the order of their ids or keys, with their relationships pointing as they are stored."""
    if selection.node_labels:
        schema.require_labels(tx, "nodeLabels", selection.node_labels)
    if isinstance(selection.feature_properties, Mapping):
        schema.require_labels(tx, "featureProperties", list(selection.feature_properties))
    if selection.relationship_types:
        schema.require_types(tx, "relationshipTypes", selection.relationship_types)

    only, links = selection.nodes, None
    if selection.relationship_query:
        links = list(
            query_links(tx, "relationshipQuery", selection.relationship_query, selection.query_parameters or {})
        )
        if not links:
            raise NrlError("relationshipQuery returned no rows, so there is nothing to learn from.")
        if only is None and not selection.node_labels:
            only = _ends(links)
    graph = _nodes(tx.nodes(only, selection.node_labels if only is None else None), selection.node_labels)
    if not graph.node_count:
        empty = only is None and not selection.node_labels
        raise NrlError(f"There is nothing to embed: the {'database is empty' if empty else 'selection has no nodes'}.")
    if selection.key_property:
        graph = _in_key_order(tx, graph, selection.key_property)

    weight_key = selection.relationship_weight_property
    graph, weights, given = _linked(
        graph, links or tx.relationships(graph.node_ids, selection.relationship_types, weight_key)
    )
    if weights is not None and given is not None:
        if weight_key and not given.any():
            raise _missing_weight(tx, graph, selection, weight_key)
        graph = weighted(graph, weights, given, lambda at: _describe(tx, graph, at, weights[at], weight_key), notes)
    return _with_properties(tx, graph, selection, strict=True)


def read_surroundings(tx: Transaction, selection: Selection, ids: Ids) -> Graph:
    """These nodes, their relationships and the nodes at the other ends, as far as the selection takes them in.

    A query must not fail on one odd node, so a relationship with a bad weight is passed over.
    """
    if selection.relationship_query:
        query, parameters = selection.relationship_query, selection.query_parameters
        links = [] if parameters is None else list(query_links(tx, "relationshipQuery", query, parameters, ids))
    else:
        key = selection.relationship_weight_property
        rows = tx.query(
            f"{by_id(f'(n)-[r{any_of(selection.relationship_types)}]-()')} WITH DISTINCT r"
            " RETURN type(r) AS type, collect(id(startNode(r))) AS sources, collect(id(endNode(r))) AS targets,"
            f" collect(coalesce({as_weight(f'r.{quoted(key)}') if key else 'null'}, 1.0)) AS weights",
            ids=ids,
        )
        links = [_of_one_type(row, key is not None) for row in rows]
    graph, weights, given = _linked(_nodes(tx.nodes(np.union1d(ids, _ends(links))), selection.node_labels), links)
    if weights is not None and given is not None:
        weights = np.where(given, weights, 1.0)
        graph = replace(graph, weights=weights).with_relationships(usable(weights) & (weights > 0))
    return _with_properties(tx, graph, selection, strict=False)


def having_any(label_sets: Sequence[Sequence[str]], labels: Iterable[str] | None) -> Mask:
    """Which label sets belong to users' nodes with any of the labels, or with any at all for None."""
    wanted = None if labels is None else set(labels)
    return np.array(
        [BOOKKEEPING not in own and (wanted is None or not wanted.isdisjoint(own)) for own in label_sets], bool
    )


def _of_one_type(row: Mapping[str, Any], has_weights: bool) -> Links:
    count = len(row["sources"])
    weighing = (np.array(row["weights"]), np.ones(count, bool)) if has_weights else ()
    return Links(
        np.array(row["sources"]), np.array(row["targets"]), np.zeros(count, np.int32), [row["type"]], *weighing
    )


def _ends(links: Sequence[Links]) -> Ids:
    return np.unique(joined([np.union1d(part.sources, part.targets) for part in links], np.int64))


def _numbered(codes: Array, names: Sequence[Any]) -> tuple[Array, tuple[Any, ...]]:
    """Number the names that are used in sorted order, which does not depend on the transport or on the store."""
    used = sorted({names[code] for code in np.flatnonzero(np.bincount(codes, minlength=len(names))).tolist()})
    numbers = {name: number for number, name in enumerate(used)}
    return np.array([numbers.get(name, 0) for name in names], dtype=np.int32)[codes], tuple(used)


def _nodes(scan: Nodes, labels: Sequence[str] | None) -> Graph:
    keep = having_any(scan.label_sets, labels)[scan.labels]
    ids, first = np.unique(scan.ids[keep], return_index=True)
    if len(ids) > MAX_NODES:
        raise NrlError(f"The selection has {len(ids):,} nodes, and the limit is {MAX_NODES:,}.")
    codes, label_sets = _numbered(scan.labels[keep][first], [tuple(sorted(own)) for own in scan.label_sets])
    none = np.empty(0, np.int32)
    return Graph(node_ids=ids, sources=none, targets=none, labels=codes, label_sets=label_sets)


def _in_key_order(tx: Transaction, graph: Graph, key: str) -> Graph:
    """Keys may repeat across labels, as when each label numbers its nodes from 1."""
    assert graph.labels is not None
    keys = read_column(tx, graph.node_ids, key)
    if not present(keys).any():
        raise missing_property(tx, "keyProperty", key, graph.node_ids)
    ranked = []
    for row, (value, labels) in enumerate(zip(keys, graph.labels.tolist(), strict=True)):
        if not isinstance(value, str | int | float) or value != value:
            found = "lacks it" if value is None else f"has {shown(value)}"
            raise NrlError(
                f"keyProperty: each node needs a string or number as '{key}', but {graph.describe(row)} {found}."
            )
        ranked.append((isinstance(value, str), value, labels))
    order = sorted(range(len(ranked)), key=ranked.__getitem__)
    for a, b in pairwise(order):
        if ranked[a] == ranked[b]:
            raise NrlError(
                f"keyProperty: '{key}' must tell nodes apart, but {graph.describe(a)} and {graph.describe(b)}"
                f" both have {shown(keys[a])}."
            )
    return replace(graph, node_ids=graph.node_ids[order], labels=graph.labels[order])


def _linked(graph: Graph, links: Iterable[Links]) -> tuple[Graph, Array | None, Mask | None]:
    """The graph with those of the links whose ends it has, and their unchecked weights."""
    rows = Rows(graph.node_ids)
    numbers: dict[str, int] = {}
    sources, targets, types, weights, given = [], [], [], [], []
    for part in links:
        starts, ends = rows.of(part.sources), rows.of(part.targets)
        inside = (starts != ABSENT) & (ends != ABSENT)
        keep = slice(None) if inside.all() else inside
        sources.append(starts[keep])
        targets.append(ends[keep])
        types.append(
            np.array([numbers.setdefault(n, len(numbers)) for n in part.type_names], np.int32)[part.types[keep]]
        )
        if part.weights is not None and part.given is not None:
            weights.append(part.weights[keep])
            given.append(part.given[keep])
    codes, names = _numbered(joined(types, np.int32), list(numbers))
    graph = replace(
        graph, sources=joined(sources, np.int32), targets=joined(targets, np.int32), types=codes, type_names=names
    )
    return (graph, joined(weights, np.float64), joined(given, bool)) if weights else (graph, None, None)


def _with_properties(tx: Transaction, graph: Graph, selection: Selection, strict: bool) -> Graph:
    assert graph.labels is not None
    node_labels = graph.labels

    def column(setting: str, key: str, labels: Sequence[str] | None) -> Array:
        values = np.full(graph.node_count, None, dtype=object)
        rows = having_any(graph.label_sets, labels)[node_labels]
        values[rows] = read_column(tx, graph.node_ids[rows], key)
        for group in ([None] if labels is None else [[label] for label in labels]) if strict else ():
            among = having_any(graph.label_sets, group)[node_labels]
            if not present(values[among]).any():
                raise missing_property(tx, setting, key, graph.node_ids[among], group)
        return values

    attributes = {key: column("featureProperties", key, labels) for key, labels in selection.feature_labels().items()}
    target = selection.target_property
    return replace(graph, attributes=attributes, classes=column("targetProperty", target, None) if target else None)


def _missing_weight(tx: Transaction, graph: Graph, selection: Selection, key: str) -> NrlError:
    known = tx.value(
        f"{by_id(f'(n)-[r{any_of(selection.relationship_types)}]->()')} WITH r LIMIT 100000"
        " UNWIND keys(r) AS key RETURN collect(DISTINCT key)",
        ids=graph.node_ids[np.unique(graph.sources[:: max(1, graph.relationship_count // 2000)])],
    )
    return NrlError(
        f"relationshipWeightProperty: no selected relationship has the property '{key}'.{closest(key, known)}"
    )


def _describe(tx: Transaction, graph: Graph, at: int, weight: float, key: str | None) -> str:
    assert graph.types is not None
    source, target, kind = graph.sources[at], graph.targets[at], graph.type_names[graph.types[at]]
    which = f"the :{kind} relationship from {graph.describe(source)} to {graph.describe(target)}"
    if key is not None:
        value = f"r.{quoted(key)}"
        for row in tx.query(
            f"{by_id(f'(n)-[r{any_of([kind])}]->(m)')} AND id(m) = $target"
            f" RETURN elementId(r) AS id, {value} AS value, {as_weight(value)} AS weight",
            ids=graph.node_ids[[source]],
            target=int(graph.node_ids[target]),
        ):
            if row["weight"] is not None and not usable(np.array(row["weight"])):
                found = tx.native(row["value"])
                found = found.tolist() if isinstance(found, np.ndarray) else found
                return f"{which} (element id {row['id']}) has {key} = {shown(found)}"
    return f"{which} has {'a weight that is no number' if np.isnan(weight) else f'the weight {weight}'}"
