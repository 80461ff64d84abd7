"""A model as one call sees it: a cached copy, checked against the live graph, and never mixed with another training.

Neo4j's reads take no locks and see a large commit bit by bit. So every vector that a call uses must have one of its
model's fingerprints, and a call that meets another starts again if the model turns out to have been replaced.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from nrl_graphdb.adapter import catalogue, fingerprints
from nrl_graphdb.adapter.port import Session, Transaction, joined
from nrl_graphdb.adapter.reading import read_surroundings
from nrl_graphdb.adapter.rows import ABSENT, positions
from nrl_graphdb.adapter.selection import Selection
from nrl_graphdb.core.algorithm import lookup
from nrl_graphdb.core.arrays import Array, Ids, Mask, Vectors
from nrl_graphdb.core.embedding import Embedding
from nrl_graphdb.core.errors import NrlError
from nrl_graphdb.core.params import build
from nrl_graphdb.operations.cache import CacheKey, Loaded
from nrl_graphdb.operations.context import Context

T = TypeVar("T")

_ATTEMPTS = 20
_FEW = 64
_MOST_NEW_NEIGHBOURS = 1000


class SupersededError(Exception):
    """What the call has read so far is out of date."""


def on_one_model(session: Session, name: str, work: Callable[[catalogue.Entry], T]) -> T:
    for _ in range(_ATTEMPTS):
        try:
            return work(catalogue.entry(session.tx, name))
        except SupersededError:
            continue
    raise NrlError(f"The model '{name}' keeps being replaced while this call reads it. Try again.")


def still_current(tx: Transaction, entry: catalogue.Entry) -> catalogue.Entry:
    now = catalogue.entry(tx, entry.name)
    if now.token != entry.token:
        raise SupersededError
    return now


def load(tx: Transaction, entry: catalogue.Entry) -> Loaded:
    model = catalogue.described(tx, entry)
    try:
        contents = catalogue.read_contents(tx, entry.name, model)
    except catalogue.UnreadableModelError:
        still_current(tx, entry)
        raise

    ids, vectors = np.empty(0, np.int64), np.empty((len(contents.fingerprints), model.dimension), np.float32)
    # Vectors are missing if their nodes were deleted, but also while a commit moves them; a second look tells which.
    for _ in range(2):
        parts, count = [ids], len(ids)
        for key in entry.properties():
            seen = np.sort(joined(parts, np.int64))
            for found, values in tx.vectors(None, key, model.dimension):
                keep = fingerprints.own(contents.fingerprints, values) & (positions(seen, found) == ABSENT)
                parts.append(found[keep])
                if (end := count + len(parts[-1])) > len(vectors):  # users have copied nodes
                    vectors = np.resize(vectors, (end + end // 8, model.dimension))
                vectors[count:end], count = values[keep], end
        ids, entry = joined(parts, np.int64), still_current(tx, entry)
        if len(ids) >= len(contents.fingerprints) or not (entry.staging or entry.writing):
            break
    order = np.argsort(ids, kind="stable")
    return Loaded(contents, ids[order], vectors[: len(ids)] if np.array_equal(ids[order], ids) else vectors[order])


class OpenModel:
    def __init__(self, context: Context, entry: catalogue.Entry) -> None:
        self._context, self._tx, self._entry = context, context.session.tx, entry
        self.description = catalogue.described(self._tx, entry)
        self._key = CacheKey(context.session.identity, entry.name, self.description.token)
        self.loaded = context.host.cache.get(self._key, self._load)

    def _load(self) -> Loaded:
        """The copy outlives the call, so it must not show what the caller has changed and may yet roll back."""
        with self._context.session.separately() as tx:
            if (committed := catalogue.entry(tx, self._entry.name)).token == self._entry.token:
                return load(tx, committed)
        return load(self._tx, self._entry)  # the caller's own training, whose token ends with a rollback

    def rows_of(self, ids: Ids) -> Array:
        """The rows of those nodes that the copy has."""
        rows = positions(self.loaded.ids, ids)
        return rows[rows != ABSENT]

    def confirmed(self, rows: Array) -> Mask:
        """Which rows of the copy are still what their nodes hold."""
        ids, copies = self.loaded.ids[rows], self.loaded.vectors[rows]
        if len(ids) <= _FEW and not self._entry.staging:  # nearly always all are, which is quick to see
            parts = list(self._tx.vectors(ids, self._entry.name, self.description.dimension))
            if len(parts) == 1 and np.array_equal(parts[0][0], ids) and np.array_equal(parts[0][1], copies):
                return np.ones(len(ids), np.bool_)
        return np.asarray((self.stored(ids) == copies).all(axis=1))

    def stored(self, ids: Ids) -> Vectors:
        """The model's vectors as these distinct nodes hold them now; zeros where one holds none."""
        vectors, foreign = self._read(ids)
        deadline = time.monotonic() + catalogue.COMMIT_SECONDS
        looked_twice = False
        while not (have := vectors.any(axis=1)).all():
            self._entry = still_current(self._tx, self._entry)
            replacing = self._entry.writing and not self.loaded.explained.issuperset(foreign)
            if time.monotonic() > deadline:
                self.loaded.explained.update(foreign)
                break
            if not replacing and (looked_twice or not self._entry.staging):
                break
            time.sleep(catalogue.PAUSE if replacing else 0)
            (vectors, foreign), looked_twice = self._read(ids), True
        self._check_copy(ids[have], vectors[have])
        return vectors

    def _read(self, ids: Ids) -> tuple[Vectors, list[int]]:
        """Also returns the nodes whose value under the model's name is not the model's."""
        vectors, order = np.zeros((len(ids), self.description.dimension), np.float32), np.argsort(ids)
        foreign: set[int] = set()
        for key in self._entry.properties():
            for found, values in self._tx.vectors(ids, key, self.description.dimension):
                own = fingerprints.own(self.loaded.contents.fingerprints, values)
                vectors[order[np.searchsorted(ids, found[own], sorter=order)]] = values[own]
                if key == self._entry.name:
                    foreign.update(found[~own].tolist())
        return vectors, [one for one in ids[~vectors.any(axis=1)].tolist() if one in foreign] if foreign else []

    def _check_copy(self, ids: Ids, vectors: Vectors) -> None:
        """Own vectors at other ids mean that nodes were copied or imported again, so the copy is renewed."""
        rows = positions(self.loaded.ids, ids)
        known = rows != ABSENT
        known[known] = (self.loaded.vectors[rows[known]] == vectors[known]).all(axis=1)
        if moved := set(ids[~known].tolist()) - self.loaded.explained:
            renewed = self._load()
            renewed.explained = self.loaded.explained | moved  # the caller's uncommitted copies are not in it either
            self._context.host.cache.put(self._key, renewed)
            raise SupersededError

    def vectors_of(self, ids: Ids) -> Vectors:
        """Stored vectors, else inferred ones; zeros for a node of which nothing can be said. `ids` are sorted."""
        vectors = self.stored(ids)
        if (new := ~vectors.any(axis=1)).any():
            vectors[new] = self._inferred(ids[new])
        return vectors

    def _inferred(self, ids: Ids) -> Vectors:
        import nrl_graphdb.algorithms  # noqa: F401 - fills the registry

        model, contents = self.description, self.loaded.contents
        algorithm = build(model.algorithm, lookup(model.algorithm), model.configuration)
        selection = build(model.algorithm, Selection, model.configuration)
        selection = replace(selection, query_parameters=contents.query_parameters)
        graph = read_surroundings(self._tx, selection, ids)
        known = self.stored(graph.node_ids)
        new = graph.node_ids[~known.any(axis=1)]
        if len(further := np.setdiff1d(new, ids)[:_MOST_NEW_NEIGHBOURS]):  # new nodes often come in linked groups
            graph = read_surroundings(self._tx, selection, np.union1d(ids, further))
            known = self.stored(graph.node_ids)
        result, rows = np.zeros((len(ids), model.dimension), np.float32), positions(graph.node_ids, ids)
        if (inside := rows != ABSENT).any():
            graph = graph.oriented(model.configuration["orientation"])
            result[inside] = algorithm.infer(graph, Embedding(graph.node_ids, known, contents.state))[rows[inside]]
        return result
