"""Names for the array types that pass between folders."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Vectors: TypeAlias = NDArray[np.float32]  # one C-contiguous row for each node
Ids: TypeAlias = NDArray[np.int64]  # Neo4j's node ids
Mask: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = Any  # scipy.sparse.csr_array, which has no type annotations
