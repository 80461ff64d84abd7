"""Which nodes hold a model's vectors, and which hold users' own data under its name."""

from typing import NamedTuple

import numpy as np

from nrl_graphdb.adapter import catalogue, fingerprints
from nrl_graphdb.adapter.cypher import BOOKKEEPING
from nrl_graphdb.adapter.port import Transaction, joined
from nrl_graphdb.core.arrays import Ids
from nrl_graphdb.core.errors import NrlError, counted


class Holders(NamedTuple):
    """Sorted ids."""

    own: Ids
    foreign: Ids


def holders(tx: Transaction, entry: catalogue.Entry, among: Ids | None = None) -> Holders:
    """Nothing shows which values an unreadable model wrote, so they all count as the user's."""
    prints, dimension = np.empty(0, np.uint64), 1
    if entry.model is not None:
        try:
            prints, dimension = catalogue.read_contents(tx, entry.name, entry.model).fingerprints, entry.model.dimension
        except catalogue.UnreadableModelError as error:
            entry.fault = error.fault
    own, foreign = [], []
    for ids, vectors in tx.vectors(among, entry.name, dimension):
        ours = fingerprints.own(prints, vectors)
        own.append(ids[ours])
        foreign.append(ids[~ours])
    others = np.sort(joined(foreign, np.int64))
    if len(others):  # our own nodes have properties such as `name` too
        others = np.setdiff1d(others, tx.nodes(labels=[BOOKKEEPING]).ids, assume_unique=True)
    return Holders(np.sort(joined(own, np.int64)), others)


def refuse_overwriting(entry: catalogue.Entry, foreign: Ids) -> None:
    if entry.fault:
        raise catalogue.UnreadableModelError(entry.name, entry.fault)
    if len(foreign):
        raise NrlError(
            f"The property '{entry.name}' holds values that nrl did not write,"
            f" on {counted(len(foreign), 'selected node')} such as node {foreign[0]}."
            " Choose another writeProperty, or pass overwrite: true to replace them."
        )


def check_early(tx: Transaction, name: str, ids: Ids, most: int) -> None:
    """Refuse before training what write-back would refuse after, unless over `most` vectors must be read."""
    before = catalogue.entry(tx, name)
    if before.model is not None and len(ids) > most:
        return
    foreign = holders(tx, before, ids).foreign
    if len(foreign) or before.fault:
        # Another writer's vectors look foreign until its model is in place.
        after = catalogue.entry(tx, name)
        if not (before.staging or after.staging or after.locked) and after.token == before.token:
            refuse_overwriting(before, foreign)
