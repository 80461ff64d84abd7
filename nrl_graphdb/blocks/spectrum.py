"""The eigenvalues of the links that stand out from those of a random graph with the same degrees."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nrl_graphdb.blocks.factorise import whitening
from nrl_graphdb.blocks.links import Links
from nrl_graphdb.blocks.products import lengths, multiply, noise
from nrl_graphdb.core.arrays import Array, Sparse, Vectors
from nrl_graphdb.core.run import Run

WIDTH = 16
MOST_ROUNDS = 10
CLEAR = 0.06  # how far beyond chance an eigenvalue must be to count in full
SPARSE_DEGREE = 5  # below it, trees and grids have the eigenvalues of a random graph too


class Spectrum(NamedTuple):
    order: float  # from 0, where the links look random, to 1
    contrast: Vectors | None  # the directions in which linked nodes are opposites, in rows of length at most 1


def analyse(graph: Links, run: Run) -> Spectrum:
    links, totals, degrees = graph.strengths, graph.totals, graph.degrees
    linked = np.count_nonzero(degrees)
    if linked <= 2 * WIDTH:
        return Spectrum(1.0, None)
    # The added mean keeps dangling paths and tiny components from posing as structure (Qin and Rohe, 2013).
    scales = (totals + totals.sum() / linked) ** -0.5
    entries = (links.data * np.repeat(scales, degrees) * scales[links.indices]).astype(np.float32)
    variances = sparse.csr_array((entries**2, links.indices, links.indptr), shape=links.shape).sum(axis=1)
    entries /= np.sqrt(variances @ variances / variances.sum())  # those of a random graph now lie within -2 and 2
    matrix = sparse.csr_array((entries, links.indices, links.indptr), shape=links.shape)

    values, basis = _extremes(matrix, run)
    clarity = np.clip((np.abs(values) / 2 - 1) / CLEAR, 0, 1)
    # The largest eigenvalue only reflects the degrees. Where even it is faint, a few heavy links hide the rest.
    decidable = links.nnz >= SPARSE_DEGREE * linked and values[-1] / 2 > 1.3
    order = float(clarity[:-1].max(initial=0)) if decidable else 1.0
    clarity = np.maximum(clarity, 1 - order)  # where nothing is clear, a faint contrast may be all there is
    clarity *= (values / np.abs(values[:-1]).max(initial=2)) ** 4  # a contrast is minor beside a stronger likeness
    opposed = (values < 0) & (clarity > 0)
    if not opposed.any():
        return Spectrum(order, None)
    gains = clarity[opposed] * np.sqrt(linked / max(int(opposed.sum()), 2))
    contrast = np.ascontiguousarray(basis[:, opposed] * gains, dtype=np.float32)
    contrast /= np.maximum(lengths(contrast), 1)[:, None]
    return Spectrum(order, contrast)


def _extremes(matrix: Sparse, run: Run) -> tuple[Array, Vectors]:
    """The eigenvalues of the largest size, in rising order, and their vectors.

    Chebyshev's recurrence grows fastest outside the range from -2 to 2, and leaves what is inside it behind.
    """
    before = noise(matrix.shape[0], WIDTH, run, 9)
    basis = multiply(matrix, before, run)
    before *= 2
    for done in range(MOST_ROUNDS):
        run.progress("Looking for contrasts", done / MOST_ROUNDS)
        before, basis = basis, np.subtract(multiply(matrix, basis, run), before, out=before)
        turn = whitening(basis, run)
        before, basis = multiply(before, turn, run), multiply(basis, turn, run)
        image = multiply(matrix, basis, run)
        values, vectors = np.linalg.eigh(basis.T @ image)
        if values[0] > 2 or done == MOST_ROUNDS - 1:
            break
        before, basis = basis, np.subtract(image, before, out=before)
    return values, multiply(basis, vectors, run)
