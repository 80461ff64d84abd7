"""Small graphs that tests share."""

import os
from pathlib import Path

import numpy as np
import pytest

from nrl_graphdb.core.graph import Graph

DATA = Path(os.environ.get("NRL_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public graphs are not beside the checkout")


def graph_of(pairs, node_count=None, **fields):
    ends = np.array(pairs, dtype=np.int32).reshape(-1, 2)
    count = int(ends.max()) + 1 if node_count is None else node_count
    return Graph(node_ids=np.arange(count), sources=ends[:, 0].copy(), targets=ends[:, 1].copy(), **fields)


def planted_pairs(groups=3, size=30, inside=0.3, across=0.01, seed=0):
    """Links of a graph in which node i belongs to group i // size."""
    group = np.arange(groups * size) // size
    chance = np.where(group[:, None] == group, inside, across)
    return np.argwhere(np.triu(np.random.default_rng(seed).random(chance.shape) < chance, 1))


def column(values):
    """An attribute column: one Python object for each node."""
    return np.fromiter(values, dtype=object)
