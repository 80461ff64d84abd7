"""Long work in pieces, between which it reports progress and can be cancelled."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from nrl_graphdb.core.run import Run

T = TypeVar("T")
R = TypeVar("R")


def slices(count: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def map_with_progress(run: Run, phase: str, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`run.map`, with progress reported from the calling thread."""
    results: list[R] = []
    for batch in slices(len(items), run.threads):
        run.progress(phase, batch.start / len(items))
        results += run.map(work, items[batch])
    return results
