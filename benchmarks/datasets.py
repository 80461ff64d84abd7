"""The public graphs that benchmarks run on. NRL_DATA names their folder."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from nrl_graphdb.core.arrays import Array
from nrl_graphdb.core.graph import Graph

DATA = Path(os.environ.get("NRL_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")


def table(name: str, part: str) -> pd.DataFrame:
    """The `nodes` or `edges` of a graph, as text."""
    return pd.read_csv(DATA / name / f"{part}.csv.gz", dtype=str, keep_default_na=False)


def structure(name: str) -> Graph:
    """The nodes and links of a graph, with rows in the order of its node file."""
    ids, edges = pd.Index(table(name, "nodes")["id"]), table(name, "edges")
    sources, targets = (ids.get_indexer(pd.Index(edges[end])).astype(np.int32) for end in ("source", "target"))
    return Graph(node_ids=ids.to_numpy(dtype=object), sources=sources, targets=targets)


def classes(name: str) -> list[list[str]]:
    """The classes of each node, in the order of the node file."""
    return [text.split(";") if text else [] for text in table(name, "nodes")["label"]]


def attributed(name: str) -> Graph:
    """`structure`, with node labels, relationship types, and `features` as lists of numbers or `text` as it is."""
    nodes, edges, graph = table(name, "nodes"), table(name, "edges"), structure(name)
    if "type" in nodes:
        labels, names = pd.factorize(nodes["type"], sort=True)
        graph = replace(graph, labels=labels.astype(np.int32), label_sets=tuple((label,) for label in names))
    if "type" in edges:
        types, names = pd.factorize(edges["type"], sort=True)
        graph = replace(graph, types=types.astype(np.int32), type_names=tuple(names))
    if "features" in nodes:
        return replace(graph, attributes={"features": _lists(nodes["features"].tolist())})
    if "text" in nodes:
        return replace(graph, attributes={"text": np.array([text or None for text in nodes["text"]], dtype=object)})
    return graph


def _lists(cells: list[str]) -> Array:
    entries = [(row, *entry.partition(":")[::2]) for row, cell in enumerate(cells) for entry in cell.split()]
    rows, columns, values = zip(*((row, int(at), float(value or 1)) for row, at, value in entries), strict=True)
    matrix = np.zeros((len(cells), max(columns) + 1), dtype=np.float32)
    matrix[rows, columns] = values
    return np.fromiter((row if cell else None for row, cell in zip(matrix, cells, strict=True)), dtype=object)
