"""The settings that say what to embed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nrl_graphdb.adapter.port import Node
from nrl_graphdb.core.arrays import Ids
from nrl_graphdb.core.errors import NrlError
from nrl_graphdb.core.graph import ORIENTATIONS
from nrl_graphdb.core.params import InvalidValueError, Names, names, param

Features = Names | Mapping[str, Names]


def node_ids(value: Any) -> Ids:
    """A node or a list of nodes, as sorted ids without repeats. Nulls, as OPTIONAL MATCH leaves them, are skipped."""
    listed = [value] if isinstance(value, Node) else value
    if not isinstance(listed, list | tuple) or not all(node is None or isinstance(node, Node) for node in listed):
        raise InvalidValueError("a list of nodes")
    return np.array(sorted({node.id for node in listed if node is not None}), dtype=np.int64)


def names_or_all(value: Any) -> Names | None:
    """'*' stands for all, as in GDS."""
    return None if (given := names(value)) == ("*",) else given


def features(value: Any) -> Features | None:
    """A list of property names, or a map from label to such a list. None if it names no property."""
    try:
        if isinstance(value, Mapping):
            return {label: names(own) for label, own in value.items() if own not in ([], ())} or None
        return None if isinstance(value, Sequence) and not isinstance(value, str) and not value else names(value)
    except InvalidValueError:
        raise InvalidValueError("a list of property names, or a map from label to such a list") from None


def _parameters(value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InvalidValueError("a map")
    return value


@dataclass(frozen=True, kw_only=True, eq=False)
class Content:
    """What to learn from. These settings serve a graph in memory too."""

    orientation: str | None = param(None, "Which way links lead; the method's own by default.", choices=ORIENTATIONS)
    relationship_weight_property: str | None = param(None, "The property that holds a relationship's strength.")
    feature_properties: Features | None = param(
        None, "Node properties to learn from: a list, or a map from label to list.", read=features
    )
    target_property: str | None = param(None, "The property that holds a node's class.")

    def feature_labels(self) -> dict[str, Names | None]:
        """Each feature property, with the labels on which it counts; None for all."""
        chosen = self.feature_properties or ()
        if not isinstance(chosen, Mapping):
            return dict.fromkeys(sorted(chosen))
        properties = sorted({name for own in chosen.values() for name in own})
        return {name: tuple(label for label, own in chosen.items() if name in own) for name in properties}

    def __post_init__(self) -> None:
        if self.target_property in self.feature_labels():
            raise NrlError(
                f"targetProperty '{self.target_property}' is among featureProperties, which would give the answer away."
            )


@dataclass(frozen=True, kw_only=True, eq=False)
class Selection(Content):
    """Which part of a database to embed."""

    node_labels: Names | None = param(None, "Nodes with any of these labels; all by default.", read=names_or_all)
    relationship_types: Names | None = param(None, "Relationships of these types; all by default.", read=names_or_all)
    nodes: Ids | None = param(None, "Only these nodes, as a list from the calling query.", read=node_ids)
    relationship_query: str | None = param(
        None, "Read-only Cypher that returns source, target and optionally type and weight."
    )
    query_parameters: Mapping[str, Any] | None = param(
        None, "Parameters of the queries in this config.", read=_parameters
    )
    key_property: str | None = param(None, "Orders the nodes, so that results repeat after a reload.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.relationship_query and (self.relationship_types or self.relationship_weight_property):
            raise NrlError(
                "relationshipQuery takes the place of relationshipTypes and relationshipWeightProperty."
                " Match the types in the query, and return the weight as 'weight'."
            )
