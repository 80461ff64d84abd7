"""Which stored values are a model's own.

A model keeps a 64-bit hash of each vector that it wrote. That tells its vectors from users' data under the same
property, and from another training's, without ids (which Neo4j reuses) and without a second property on each node. The
hash is part of the stored format.
"""

import hashlib
from functools import cache

import numpy as np

from nrl_graphdb.adapter.port import batches, joined
from nrl_graphdb.adapter.rows import ABSENT, positions
from nrl_graphdb.core.arrays import Array, Mask, Vectors


@cache
def _factors(dimension: int) -> Array:
    return np.frombuffer(hashlib.shake_128(b"nrl fingerprint").digest(8 * dimension), "<u8") | np.uint64(1)


def fingerprints(vectors: Vectors) -> Array:
    """The sum, modulo 2^64, of each float's bits times a fixed odd number."""
    bits, factors = vectors.view(np.uint32), _factors(vectors.shape[1])
    return joined([bits[batch].astype(np.uint64) @ factors for batch in batches(len(bits), 512)], np.uint64)


def own(ordered: Array, vectors: Vectors) -> Mask:
    """Which vectors have one of these sorted fingerprints."""
    return positions(ordered, fingerprints(vectors)) != ABSENT
