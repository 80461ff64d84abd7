"""Lists of numbers, and points."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import kmeans_plusplus

from nrl_graphdb.blocks.features.base import LARGEST, Encoder, Matrix, State, rarity, spread, unit_rows
from nrl_graphdb.blocks.features.scalars import bumps, learn_scale
from nrl_graphdb.core.arrays import Array

SAMPLE_CELLS = 2**22
FEW_COLUMNS = 32
LANDMARKS = 32  # of each of two sorts


class Lists(Encoder):
    """Lists of one length: counts of words, a row of separate measurements, or a vector such as a text embedding."""

    def learn(self, values: Array) -> State:
        width = len(values[0])
        sample = _table(spread(values, max(256, SAMPLE_CELLS // width)))
        holders = np.count_nonzero(sample, axis=0)
        if width > FEW_COLUMNS and holders.sum() < sample.size / 3 and sample.min() >= 0:
            counts = bool((sample == np.round(sample)).all())
            # Fractions are weights already, such as tf-idf, and weighing them again would only favour rare words.
            weights = rarity(holders, len(sample)) if counts else np.ones(width, dtype=np.float32)
            return {"weights": weights, "counts": np.array([counts])}
        if np.allclose(np.linalg.norm(sample, axis=1), 1, atol=0.01):
            return {}
        sizes = np.sqrt(np.square(sample).sum(axis=0) / holders.clip(min=1))
        used = sizes[sizes > 0] if sizes.any() else np.ones(1)
        if width <= 3 or (width <= FEW_COLUMNS and used.max() > 10 * used.min()):
            varied = np.flatnonzero(np.ptp(sample, axis=0) > 0)
            return {"columns": varied} | {f"scale{column}": learn_scale(sample[:, column]) for column in varied}
        if used.max() > 30 * np.quantile(used, 0.25):
            deviations = sample.std(axis=0)
            return {"means": sample.mean(axis=0), "deviations": np.where(deviations > 0, deviations, 1)}
        return {}

    def encode(self, values: Array, state: State) -> Matrix:
        if "weights" in state:
            columns = [(value != 0).nonzero()[0] for value in values]
            data = np.concatenate([value[held] for value, held in zip(values, columns, strict=True)], dtype=np.float64)
            data = np.log2(1 + data.clip(0, LARGEST)) if state["counts"][0] else data.clip(-LARGEST, LARGEST)
            indices = np.concatenate(columns, dtype=np.int32)
            starts = np.cumsum([0, *map(len, columns)], dtype=np.int32)
            shape = (len(values), len(state["weights"]))
            return unit_rows(sparse.csr_array((data * state["weights"][indices], indices, starts), shape=shape))
        table = _table(values)
        if len(state.get("columns", ())):
            table = np.hstack([bumps(table[:, column], state[f"scale{column}"]) for column in state["columns"]])
        elif "means" in state:
            table = np.clip(table - state["means"], -4 * state["deviations"], 4 * state["deviations"])
            table /= state["deviations"]
        return unit_rows(table)


def _table(rows: Any) -> Array:
    table = np.concatenate(rows, dtype=np.float64).reshape(len(rows), -1)
    return table.clip(-LARGEST, LARGEST, out=table)


class Points(Encoder):
    """A point is its closeness to landmarks, on a scale set by how dense they are around it."""

    def read(self, values: list[Any]) -> Array:
        return np.array([value.coordinates for value in values], dtype=np.float64).clip(-LARGEST, LARGEST)

    def learn(self, values: Array) -> State:
        places = np.unique(spread(values, 10_000), axis=0)
        if len(places) > 2 * LANDMARKS:
            # Some follow the crowd, to resolve a city; the others are far apart, so that no remote group is missed.
            apart = kmeans_plusplus(places - places.mean(axis=0), LANDMARKS, random_state=0)[1]
            places = np.unique(np.vstack([spread(places, LANDMARKS), places[apart]]), axis=0)
        return {"landmarks": places}

    def encode(self, values: Array, state: State) -> Matrix:
        squares = cdist(values, state["landmarks"], "sqeuclidean")
        rank = min(6, squares.shape[1] // 2)
        reach = np.partition(squares, rank, axis=1)[:, rank, None]
        with np.errstate(over="ignore"):
            return unit_rows(np.exp(-3 * (squares / np.where(reach > 0, reach, 1))))


class Places(Points):
    """Geographic points, on a sphere, so that neither the date line nor a pole separates neighbours."""

    def read(self, values: list[Any]) -> Array:
        longitude, latitude = np.radians([value.coordinates[:2] for value in values]).T
        ring = np.cos(latitude)
        return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
