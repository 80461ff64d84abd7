"""Vectors for new nodes, by linear maps from their neighbours' vectors and from their own attributes.

The maps are fitted to the trained nodes, so they also hold where a node is unlike its neighbours.
"""

import numpy as np

from nrl_graphdb.core.arrays import Array, Sparse, Vectors

LEADING = 256  # the columns that are mapped; the others are the mean of the neighbours'
ATTRIBUTE_WEIGHT = 0.7


def link_map(around: Vectors, vectors: Vectors) -> Array:
    """From the mean of a node's neighbours to the node. Where the examples say little, it changes nothing."""
    around, vectors = _directions(around)[:, :LEADING], vectors[:, :LEADING]
    return np.eye(around.shape[1], dtype=np.float32) + _ridge(around, vectors - around, 0.02)


def attribute_map(own: Vectors, vectors: Vectors) -> Array:
    return _ridge(own, vectors[:, :LEADING], 0.1)


def place(step: Sparse, known: Vectors, links: Array | None, hints: Vectors | None) -> Vectors:
    """Fill in the rows of zeros, outwards from the others. `hints` has a mapped row of attributes for each of them."""
    vectors, placed = known.copy(), np.asarray(known.any(axis=1))
    new = np.flatnonzero(~placed)
    hints = np.zeros((len(new), 0), np.float32) if hints is None else ATTRIBUTE_WEIGHT * hints
    step, hinted = step[new], hints.any(axis=1)
    step.data = np.maximum(step.data, np.float32(1e-12))  # a faint link may be the only one to a placed node
    while True:
        waiting = ~placed[new]
        rows = np.flatnonzero(waiting & (step @ placed > 0))
        if not len(rows):
            rows = np.flatnonzero(waiting & hinted)
        if not len(rows):
            return vectors
        found = _directions(step[rows] @ vectors)
        if links is not None:
            found[:, : len(links)] = found[:, : len(links)] @ links
        found = _directions(found)
        found[:, : hints.shape[1]] += hints[rows]
        found[~found.any(axis=1)] = 1  # its neighbours cancel out
        vectors[new[rows]], placed[new[rows]] = _directions(found), True


def _directions(rows: Vectors) -> Vectors:
    return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), np.float32(1e-18))[:, None]


def _ridge(inputs: Vectors, outputs: Vectors, share: float) -> Array:
    square = (inputs.T @ inputs).astype(np.float64)
    penalty = share * np.trace(square) / len(square) + np.trace(square) / len(inputs) + 1e-12
    return np.linalg.solve(square + penalty * np.eye(len(square)), inputs.T @ outputs).astype(np.float32)
