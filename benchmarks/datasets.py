"""The public graphs that benchmarks run on. NRL_DATA names their folder."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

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
