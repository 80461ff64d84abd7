"""What the encoders of all kinds of value share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from nrl_graphdb.core.arrays import Array

Matrix: TypeAlias = Any  # a CSR or dense array
State: TypeAlias = Mapping[str, Array]

LARGEST = 1e150  # larger magnitudes are cut to this, so that squares and differences stay finite


class Encoder(ABC):
    """Encodes one kind of value. All that it learns is in its state, whose meaning is part of the model format."""

    def read(self, values: list[Any]) -> Matrix:
        """The work that `learn` and `encode` share: an array with one entry or row for each value."""
        return np.fromiter(values, dtype=object, count=len(values))

    @abstractmethod
    def learn(self, values: Matrix) -> State | None:
        """The state, or None if the values have nothing in common."""

    @abstractmethod
    def encode(self, values: Matrix, state: State) -> Matrix:
        """A row of length 1 or 0 for each value, which depends on no other value."""


def unit_rows(matrix: Matrix) -> Matrix:
    """A float32 copy in which each row that is not zero has length 1."""
    if not sparse.issparse(matrix):
        lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
        return (matrix / np.where(lengths > 0, lengths, 1)).astype(np.float32, copy=False)
    lengths = np.sqrt(matrix.multiply(matrix).sum(axis=1))
    data = matrix.data / np.repeat(np.where(lengths > 0, lengths, 1), np.diff(matrix.indptr))
    return sparse.csr_array((data.astype(np.float32), matrix.indices, matrix.indptr), shape=matrix.shape)


def stack(chunks: list[Matrix]) -> Matrix:
    return sparse.vstack(chunks, format="csr") if sparse.issparse(chunks[0]) else np.concatenate(chunks)


def side_by_side(blocks: list[Matrix]) -> Matrix:
    if any(sparse.issparse(block) for block in blocks):
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.hstack(blocks)


def spread(values: Array, limit: int) -> Array:
    """At most `limit` rows, evenly spaced."""
    return values if len(values) <= limit else values[np.linspace(0, len(values) - 1, limit).astype(np.int64)]


def rarity(holders: Array, total: int) -> Array:
    """The smoothed inverse document frequency, as in scikit-learn's TfidfTransformer."""
    return (1 + np.log((1 + total) / (1 + holders))).astype(np.float32)
