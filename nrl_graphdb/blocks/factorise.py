"""The main directions of a tall matrix, found from a sample of its rows."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse

from nrl_graphdb.blocks.products import Matrix, by_rows, empty, gram, multiply, noise, unit
from nrl_graphdb.core.arrays import Array, Vectors
from nrl_graphdb.core.run import Run

SAMPLE_ROWS = 16_384
BATCH_ROWS = 65_536  # between two chances to cancel
WIDEST_EXACT = 448
WIDEST_GRAM = 1024
NEGLIGIBLE = 1e-6  # a smaller share of the largest eigenvalue is rounding error in float32

View = tuple[float, Vectors]  # a weight, and a row of length at most 1 for each node


def sample(count: int, run: Run, limit: int = SAMPLE_ROWS) -> Array | slice:
    """An index for at most `limit` of `count` rows."""
    return slice(None) if count <= limit else np.sort(run.random(1).choice(count, limit, replace=False))


def eigen(symmetric: Array) -> tuple[Array, Array]:
    """The eigenvalues that are not negligible, largest first, and their vectors. There is always at least one."""
    values, vectors = linalg.eigh(symmetric, driver="evd", check_finite=False)
    kept = max(1, np.count_nonzero(values > NEGLIGIBLE * values[-1]))
    return np.maximum(values[::-1][:kept], 1e-30), vectors[:, ::-1][:, :kept]


def whitening(matrix: Vectors, run: Run) -> Array:
    """The map that makes the columns orthonormal. It drops those that depend on the others."""
    values, vectors = eigen(gram(matrix, run))
    return vectors / np.sqrt(values)


def principal(
    matrix: Matrix, rank: int, run: Run, centre: Array | None = None, iterations: int = 3
) -> tuple[Array, Array]:
    """At most `rank` leading eigenvalues and vectors of the Gram matrix of `matrix - centre`.

    Wide matrices take a few rounds of subspace iteration (Halko, Martinsson and Tropp, 2011).
    """
    count, width = matrix.shape
    if not sparse.issparse(matrix) and width <= WIDEST_GRAM:
        matrix = matrix if centre is None else matrix - centre
        if min(count, width) <= max(2 * rank, WIDEST_EXACT):
            values, vectors = eigen(gram(matrix, run)) if width <= count else _from_rows(matrix)
            return values[:rank], vectors[:, :rank]
        square = gram(matrix, run)

        def apply(basis: Array) -> Array:
            return multiply(square, basis, run)
    else:
        turned = matrix.T.tocsr() if sparse.issparse(matrix) else matrix.T

        def apply(basis: Array) -> Array:
            image = multiply(matrix, basis, run)
            if centre is None:
                return multiply(turned, image, run)
            image -= centre @ basis
            return multiply(turned, image, run) - np.outer(centre, image.sum(axis=0))

    basis = noise(width, min(rank, width, count), run, 2)
    for _ in range(iterations):
        basis = linalg.lu(apply(basis), permute_l=True, check_finite=False)[0]
    basis = multiply(basis, whitening(basis, run), run)
    values, vectors = eigen(basis.T @ apply(basis))
    return values, multiply(basis, vectors, run)


def _from_rows(matrix: Vectors) -> tuple[Array, Array]:
    values, vectors = eigen(matrix @ matrix.T)
    return values, matrix.T @ (vectors / np.sqrt(values))


def join(views: Sequence[View], rank: int, run: Run, loud: float = np.inf) -> Vectors:
    """The weighted views side by side, reduced to at most `rank` columns, in rows of length 1.

    Directions that hold more than the share `loud` of the whole are toned down.
    """
    count, width = len(views[0][1]), sum(view.shape[1] for _, view in views)

    def side_by_side(rows: Array | slice) -> Vectors:
        if len(views) == 1:
            return views[0][1][rows]
        return unit(np.hstack([np.float32(weight) * view[rows] for weight, view in views]))

    values, directions = principal(side_by_side(sample(count, run)), rank, run)
    directions = np.ascontiguousarray(directions * (1 + values / values.sum() / loud) ** -0.25, dtype=np.float32)
    out = empty(count, directions.shape[1])

    def reduce(rows: slice) -> None:
        rows = slice(first + rows.start, first + rows.stop)
        unit(np.matmul(side_by_side(rows), directions, out=out[rows]))

    for first in range(0, count, BATCH_ROWS):
        run.progress("Reducing", first / count)
        by_rows(reduce, min(BATCH_ROWS, count - first), width, run)
    return out
