"""One short vector for all of a node's properties."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from nrl_graphdb.blocks.evidence import holders
from nrl_graphdb.blocks.factorise import principal, sample
from nrl_graphdb.blocks.products import multiply, normalise, unit
from nrl_graphdb.core.arrays import Array, Sparse, Vectors
from nrl_graphdb.core.run import Run

SAMPLE_CELLS = 2**23
CENTRING = 0.95  # short of 1, so that an average value still has a direction
SHRINK = 0.8


@dataclass(frozen=True, eq=False)
class Latent:
    """A linear map for each encoded property. Its last row is added for every node that has the property."""

    maps: Mapping[str, Array]
    weights: Mapping[str, float]

    @classmethod
    def fit(
        cls, matrices: Mapping[str, Sparse | Vectors], weights: Mapping[str, float], rank: int, run: Run
    ) -> "Latent":
        maps = {}
        for done, (name, matrix) in enumerate(matrices.items()):
            run.progress("Reducing attributes", done / len(matrices))
            maps[name] = _reduction(matrix, rank, run) * np.float32(weights[name])
        if len(maps) > 1:
            rows = sample(next(iter(matrices.values())).shape[0], run, 8192)
            together = unit(np.hstack([_apply(maps[name], matrices[name][rows], run) for name in maps]))
            directions = principal(together, rank, run)[1]
            parts = np.split(directions, np.cumsum([own.shape[1] for own in maps.values()])[:-1])
            maps = {name: maps[name] @ part for name, part in zip(maps, parts, strict=True)}
        return cls({name: own.astype(np.float16) for name, own in maps.items()}, weights)

    def transform(self, matrices: Mapping[str, Sparse | Vectors], run: Run) -> Vectors:
        """A row for each node, as long as the weight of its best property."""
        names = iter(self.maps)
        first = next(names)
        total = _apply(self.maps[first], matrices[first], run)
        for name in names:
            total += _apply(self.maps[name], matrices[name], run)
        best = np.max([np.float32(self.weights[name]) * holders(matrices[name]) for name in self.maps], axis=0)
        normalise(total, run)
        total *= best[:, None]
        return total


def _apply(linear: Array, matrix: Sparse | Vectors, run: Run) -> Vectors:
    out = multiply(matrix, linear[:-1], run)
    return np.add(out, linear[-1].astype(np.float32), out=out, where=holders(matrix)[:, None])


def _reduction(matrix: Sparse | Vectors, rank: int, run: Run) -> Array:
    """The map to a property's main directions, under which its values have a length of about 1."""
    held = np.flatnonzero(holders(matrix))
    rows = matrix[held[sample(len(held), run, max(1024, SAMPLE_CELLS * len(held) // matrix.size))]]
    centre = (CENTRING * rows.mean(axis=0)).astype(np.float32)
    values, directions = principal(rows, rank, run, centre)
    gains = np.ones_like(values)
    if len(values) == rank < matrix.shape[1]:
        gains -= SHRINK * values[-1] / values  # the weakest direction shows how much of each is noise
    # Make up for what the reduction loses, without blowing up the few exceptions to a nearly constant property.
    variance = max(1 - (2 / CENTRING - 1) * float(centre @ centre), 1e-3)
    kept = max(values @ gains**2 / rows.shape[0] / variance, 1e-3)
    directions = directions * (gains / np.sqrt(kept * max(variance, 0.2)))
    return np.vstack([directions, -centre @ directions])
