"""The warm process that does long jobs, one at a time. Cancelling a job kills it, and queries never wait for it.

Jobs travel as pickles, only ever between the engine and its own child.
"""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, TypeVar

from nrl_graphdb.core.errors import NrlError
from nrl_graphdb.core.run import Run
from nrl_graphdb.engine import pipes

T = TypeVar("T")

_POLL = 0.1  # seconds between looks at whether the caller has given up


def _post(stream: IO[bytes], *message: Any) -> None:
    pickle.dump(message, stream, protocol=5)
    stream.flush()


def _collect(stream: IO[bytes], inbox: "SimpleQueue[tuple[Any, ...]]", at_end: Callable[[], None]) -> None:
    """Move messages into the inbox, on a thread, until the other process has gone."""

    def work() -> None:
        try:
            with stream, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    inbox.put(pickle.load(stream))
        finally:
            at_end()

    threading.Thread(target=work, daemon=True).start()


class _Child:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nrl_graphdb.engine.worker"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self.process.stdin and self.process.stdout
        self.outgoing = self.process.stdin
        self.inbox: SimpleQueue[tuple[Any, ...]] = SimpleQueue()
        _collect(self.process.stdout, self.inbox, lambda: self.inbox.put(("gone", None, None)))

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.outgoing.close()


class Worker:
    """The engine's side."""

    def __init__(self) -> None:
        self._child: _Child | None = None
        self._starting = threading.Lock()
        self._turn = threading.Lock()

    def start(self) -> _Child:
        with self._starting:
            if self._child is None or self._child.process.poll() is not None:
                if self._child is not None:
                    self._child.kill()
                self._child = _Child()
            return self._child

    def compute(self, job: Callable[..., T], arguments: Sequence[Any], run: Run) -> T:
        while not self._turn.acquire(timeout=_POLL):
            run.progress("waiting", 0)
        try:
            child = self.start()
            try:
                kind, value, notes = self._converse(child, (job, arguments, run.seed, run.threads, run.notes), run)
            except BaseException:
                child.kill()
                raise
        finally:
            self._turn.release()
        if kind == "error":
            raise NrlError(value)
        run.notes[:] = notes
        return value

    @staticmethod
    def _converse(child: _Child, job: tuple[Any, ...], run: Run) -> tuple[Any, ...]:
        with suppress(BrokenPipeError):  # the inbox will say that the worker has gone
            _post(child.outgoing, *job)
        state = ("training", 0.0)
        while True:
            run.progress(*state)
            try:
                message = child.inbox.get(timeout=_POLL)
            except Empty:
                continue
            if message[0] == "gone":
                raise NrlError(
                    "The process that trains has died, perhaps for lack of memory. Nothing was changed;"
                    " the next call starts a new one."
                )
            if message[0] != "progress":
                return message
            state = message[1:]


def _serve() -> None:
    incoming, outgoing = pipes.claim()
    jobs: SimpleQueue[tuple[Any, ...]] = SimpleQueue()
    _collect(incoming, jobs, lambda: os._exit(0))  # also in mid-job: kernels do not hold the GIL
    posting = threading.Lock()

    def post(*message: Any) -> None:
        with posting:
            _post(outgoing, *message)

    def do(job: Callable[..., Any], arguments: Sequence[Any], seed: int, threads: int, notes: list[str]) -> None:
        run = Run(seed=seed, threads=threads, notes=notes, progress=lambda phase, done: post("progress", phase, done))
        try:
            post("result", job(*arguments, run), run.notes)
        except Exception as error:
            post("error", explained(error), None)

    import scipy.sparse  # noqa: F401 - while the engine reads the graph

    import nrl_graphdb.core.jit  # noqa: F401

    while True:
        do(*jobs.get())


def explained(error: Exception) -> str:
    """One sentence for the caller. The trace of a fault of ours goes to Neo4j's log."""
    if isinstance(error, NrlError):
        return str(error)
    traceback.print_exception(error)
    if isinstance(error, MemoryError):
        return "nrl ran out of memory. Select a smaller graph, or lower embeddingDimension."
    return f"nrl failed with an internal error ({type(error).__name__}); Neo4j's log has the details."


if __name__ == "__main__":
    _serve()
