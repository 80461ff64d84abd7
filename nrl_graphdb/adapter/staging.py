"""Write-back in short transactions, for models that are too large for one.

1. Stage: a `staging` node is committed, then each node gets its new vector, or no bytes if it is to lose its old one,
   under the staged property. Readers still use the old model. The value is a byte array, which Neo4j reads, indexes and
   removes several times faster than floats.
2. Switch: one transaction replaces the model's description and marks the `staging` node as switched.
3. Finish: each staged value moves to the model's property, and the `staging` node goes.

Whoever holds the model's lock can mend a run that was cut short: undo it before the switch, finish it after.
"""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from dataclasses import replace as changed
from functools import partial
from typing import TypeVar

import numpy as np

from nrl_graphdb.adapter import catalogue, locks
from nrl_graphdb.adapter.cypher import BOOKKEEPING
from nrl_graphdb.adapter.ownership import Claim
from nrl_graphdb.adapter.port import DatabaseError, Session, Transaction, batches, joined
from nrl_graphdb.core.arrays import Ids, Vectors
from nrl_graphdb.core.errors import CancelledError, NrlError, counted
from nrl_graphdb.core.run import Run, quiet

T = TypeVar("T")

_BATCH_BYTES = 12 * 2**20
_THREADS = 4
_PATIENCE = 5.0  # seconds; Neo4j sees no deadlock when a batch waits for the caller, who waits for the batch
_ATTEMPTS = 8
_RECORD = f"(s:{BOOKKEEPING} {{kind: 'staging', name: $name, token: $token}})"


@dataclass(frozen=True)
class NewModel:
    model: catalogue.Description
    chunks: Sequence[bytes]
    ids: Ids  # sorted, so that every writer takes its locks in the same order
    vectors: Vectors


class BlockedError(NrlError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"This model is too large for one transaction, and cannot be written in separate ones: {cause}."
            " Commit first, then make the call in a transaction of its own."
        )


def transaction_bytes(dimension: int) -> int:
    """What replacing one node's vector takes from Neo4j's transaction memory."""
    return 32 * dimension + 2048


def node_batches(count: int, dimension: int) -> list[slice]:
    return batches(count, _BATCH_BYTES // transaction_bytes(dimension))


def replace(
    session: Session, old: catalogue.Entry, new: NewModel | None, stale: Ids, widest: int, overwrite: bool, run: Run
) -> None:
    """The caller's transaction holds the model's lock."""
    name, token = old.name, new.model.token if new else catalogue.new_token()
    work = _Staging(session, name, token, run, widest, overwrite, old.model)
    with session.separately(write=True) as tx:
        record = {"widest": widest, "overwrite": overwrite, "previous": old.model and json.dumps(asdict(old.model))}
        tx.query(f"CREATE {_RECORD} SET s += $record", name=name, token=token, record=record)
    try:
        work.stage(new, stale)
        session.tx.query("RETURN 1")  # fails if the caller's transaction, and with it our lock, is gone
        work.switch(new.model if new else None)
        changed(work, patient=True).settle(
            True, np.union1d(stale, new.ids) if new else stale, new.model if new else None
        )
    except BaseException as error:
        with suppress(NrlError):  # the next writing call will try again
            calm = changed(run, progress=quiet)
            if isinstance(error, CancelledError):
                _tidy_unless_busy(session, name, calm, _PATIENCE)
            else:
                _tidy(session, name, calm, only=token)
        raise


def tidy_all(session: Session, held: str, run: Run) -> None:
    """Mend what killed writers left. The caller's transaction holds the lock of `held`."""
    for entry in list(catalogue.entries(session.tx)):
        if entry.name == held:
            if entry.staging:
                _tidy(session, held, run)
        elif entry.untidy:
            with suppress(DatabaseError, BlockedError):
                _tidy_unless_busy(session, entry.name, run, 0.2)


def _tidy_unless_busy(session: Session, name: str, run: Run, seconds: float) -> None:
    with session.separately(write=True, timeout=seconds) as tx:
        locks.seize(tx, name)  # times out while a writer is alive
        if not (entry := catalogue.entry(tx, name)).staging:
            locks.finish(tx, name, model_stays=entry.exists)
            return
    with session.separately(write=True) as tx:
        locks.lock(session, tx, name)
        _tidy(session, name, run)
        locks.finish(tx, name, model_stays=catalogue.entry(tx, name).exists)


def _tidy(session: Session, name: str, run: Run, only: str | None = None) -> None:
    with session.separately() as tx:
        entry = catalogue.entry(tx, name)
        if entry.staging is None or only not in (None, entry.staging):
            return
        record = tx.value(f"MATCH {_RECORD} RETURN properties(s)", name=name, token=entry.staging)
        ids = joined([ids for ids, _ in tx.vectors(None, catalogue.staged_property(name), 1)], np.int64)
    previous = catalogue.Description(**json.loads(record["previous"])) if "previous" in record else None
    work = _Staging(session, name, entry.staging, run, record["widest"], record["overwrite"], previous)
    work.settle(entry.switched, np.sort(ids), entry.model)


@dataclass(frozen=True)
class _Staging:
    session: Session
    name: str
    token: str
    run: Run
    widest: int  # the larger of the old and the new dimension, which sizes the batches
    overwrite: bool
    previous: catalogue.Description | None
    patient: bool = False  # whether a lock that we wait for is known not to be the caller's

    def stage(self, new: NewModel | None, stale: Ids) -> None:
        key = catalogue.staged_property(self.name)

        def put(ids: Ids, vectors: Vectors) -> list[int]:
            def write(tx: Transaction, batch: slice) -> list[int]:
                return tx.write_vectors(ids[batch], key, vectors[batch], as_bytes=True)

            return [one for unseen in self._each("writing", len(ids), write) for one in unseen]

        if new is not None:
            if (unseen := put(new.ids, new.vectors)) and len(self.session.tx.nodes(np.array(unseen)).ids):
                raise BlockedError("the calling transaction made some of the nodes")
            for index, data in enumerate(new.chunks):
                self._commit(partial(catalogue.put_chunk, name=self.name, token=self.token, index=index, data=data))
        put(stale, np.empty((len(stale), 0), np.float32))

    def switch(self, model: catalogue.Description | None) -> None:
        def work(tx: Transaction) -> None:
            tx.query(f"MATCH {_RECORD} SET s.switched = true", name=self.name, token=self.token)
            catalogue.put_model(tx, self.name, model)

        self._commit(work)

    def settle(self, switched: bool, ids: Ids, model: catalogue.Description | None) -> None:
        """Finish or undo, on the nodes that have a staged value."""
        key, dimension = catalogue.staged_property(self.name), model.dimension if model else 1

        with self.session.separately() as tx:
            claim = Claim.of(tx, catalogue.Entry(self.name, model=self.previous if switched and len(ids) else None))

        def move(tx: Transaction, batch: slice) -> int:
            staged = list(tx.vectors(ids[batch], key, dimension)) if switched else []
            tx.remove(ids[batch], key)  # which locks the nodes, so that what we read next stays true
            spared = 0
            for found, vectors in staged:
                # Users may have written to the property since it was checked, and after a crash for a long time.
                theirs, stale = np.isin(found, claim.holders(tx, found).foreign), np.isnan(vectors[:, 0])
                free = ~theirs | (self.overwrite & ~stale)
                tx.write_vectors(found[free & ~stale], self.name, vectors[free & ~stale])
                if (free & stale).any():
                    tx.remove(found[free & stale], self.name)
                spared += int((~free).sum())
            return spared

        if spared := sum(self._each("finishing", len(ids), move)):
            self.run.notes.append(
                f"Left '{self.name}' as it is on {counted(spared, 'node')} where it was set meanwhile."
            )

        def prune(tx: Transaction) -> int:
            entry = catalogue.entry(tx, self.name)
            return 0 if entry.fault else catalogue.delete_chunks(tx, self.name, but=entry.token, most=4)

        while self._commit(prune):
            pass
        with self.session.separately(write=True) as tx:
            tx.query(f"MATCH {_RECORD} DETACH DELETE s", name=self.name, token=self.token)

    def _each(self, phase: str, count: int, work: Callable[[Transaction, slice], T]) -> list[T]:
        def one(batch: slice) -> T:
            self.run.progress(phase, batch.start / count)
            return self._commit(lambda tx: work(tx, batch))

        return changed(self.run, threads=min(self.run.threads, _THREADS)).map(one, node_batches(count, self.widest))

    def _commit(self, work: Callable[[Transaction], T]) -> T:
        failures = 0
        while True:
            start = time.monotonic()
            try:
                with self.session.separately(write=True, timeout=_PATIENCE) as tx:
                    result = work(tx)
                    if not tx.value(f"MATCH {_RECORD} RETURN count(s)", name=self.name, token=self.token):
                        raise NrlError(f"Another client took over the model '{self.name}' during write-back.")
                return result
            except DatabaseError as error:
                self.run.progress("waiting", 0)  # raises if the cause is that the call was cancelled
                if time.monotonic() - start < _PATIENCE:
                    failures += 1
                    if not error.retryable or failures == _ATTEMPTS:
                        raise
                    time.sleep(0.01 * 2**failures)
                elif not self.patient:
                    raise BlockedError("the calling transaction, or another, keeps some of the nodes locked") from None
