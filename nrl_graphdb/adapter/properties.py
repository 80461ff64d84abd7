"""Node properties as columns: attributes, classes and keys."""

from collections.abc import Sequence

import numpy as np

from nrl_graphdb.adapter.cypher import by_id, quoted
from nrl_graphdb.adapter.port import Transaction, batches
from nrl_graphdb.core.arrays import Array, Ids
from nrl_graphdb.core.errors import NrlError, closest, counted

_FIRST_BATCH = 200
_VALUES_IN_BATCH = 50_000


def read_column(tx: Transaction, ids: Ids, key: str) -> Array:
    """An object array with each node's value, or None."""
    column = np.full(len(ids), None, dtype=object)
    start, size = 0, _FIRST_BATCH
    while start < len(ids):
        (row,) = tx.query(
            f"UNWIND range(0, size($ids) - 1) AS at MATCH (n) WHERE id(n) = $ids[at] WITH at, n.{quoted(key)} AS value"
            " WHERE value IS NOT NULL RETURN collect(at) AS at, collect(value) AS values",
            ids=ids[start : start + size],
        )
        values = np.fromiter(map(tx.native, row["values"]), dtype=object)
        column[start + np.array(row["at"], dtype=np.int64)] = values
        # Batches grow while values are short, and stay small for documents and long vectors.
        longest = max((len(value) for value in values[:50] if hasattr(value, "__len__")), default=1)
        start, size = start + size, min(4 * size, max(_FIRST_BATCH, _VALUES_IN_BATCH // (1 + longest // 32)))
    return column


def element_ids(tx: Transaction, ids: Ids) -> Array:
    """An object array with each node's element id, or None."""
    found: dict[int, str] = {}
    for batch in batches(len(ids), _VALUES_IN_BATCH):
        (row,) = tx.query(f"{by_id()} RETURN collect(i) AS ids, collect(elementId(n)) AS names", ids=ids[batch])
        found.update(zip(row["ids"], row["names"], strict=True))
    return np.fromiter(map(found.get, ids.tolist()), dtype=object)


def missing_property(
    tx: Transaction, setting: str, key: str, ids: Ids, labels: Sequence[str] | None = None
) -> NrlError:
    """The error for a property that none of the nodes has."""
    sample = ids[:: max(1, len(ids) // 2000)]
    known = tx.value(f"{by_id()} UNWIND keys(n) AS key RETURN collect(DISTINCT key)", ids=sample)
    kind = f":{'|'.join(labels)} node" if labels else "selected node"
    return NrlError(f"{setting}: among {counted(len(ids), kind)}, none has the property '{key}'.{closest(key, known)}")
