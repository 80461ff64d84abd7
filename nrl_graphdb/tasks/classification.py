"""Predicts classes from vectors with a linear model."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from nrl_graphdb.core.arrays import Array, Sparse
from nrl_graphdb.core.run import Run
from nrl_graphdb.tasks.batches import map_with_progress, slices

MAX_SVM_CELLS = 2_000_000  # training nodes x classes
SCORE_CELLS = 2**21


def fit_linear(vectors: Array, members: Sparse, run: Run) -> tuple[Array, Array]:
    """Weights and intercepts that score each class against the rest. A class with no member gets minus infinity.

    These are LIBLINEAR's SVMs. They take a pass for each class, so with very many the score is the cosine to the
    class's mean, which unlike a least-squares fit does not drown the small classes.
    """
    vectors, by_class = vectors.astype(np.float64), members.T.tocsr()
    sizes = np.diff(by_class.indptr)
    if len(vectors) * np.count_nonzero(sizes) > MAX_SVM_CELLS:
        return normalize(by_class @ vectors).T, np.where(sizes > 0, 0, -np.inf)

    def separate(column: int) -> Array:
        if sizes[column] in (0, len(vectors)):
            return np.append(np.zeros(vectors.shape[1]), np.inf if sizes[column] else -np.inf)
        # The primal solver draws no random numbers, so it can share the process with others.
        svm = LinearSVC(dual=False, tol=1e-3, random_state=0).fit(vectors, by_class[[column]].toarray()[0])
        return np.append(svm.coef_, svm.intercept_)

    fitted = np.array(map_with_progress(run, "Fitting a classifier", separate, range(len(sizes))))
    return fitted[:, :-1].T, fitted[:, -1]


def best_classes(score: Callable[[slice], Array], wanted: Array, class_count: int, run: Run) -> Sparse:
    """A 0/1 matrix with the `wanted[i]` best classes of node i. `score` gives the scores of a slice of the nodes."""

    def choose(chunk: slice) -> Array:
        scores, counts = score(chunk), wanted[chunk]
        chosen = [
            row.argmax(keepdims=True) if count == 1 else np.sort(np.argpartition(-row, count - 1)[:count])
            for row, count in zip(scores, counts, strict=True)
        ]
        return np.concatenate(chosen)

    chunks = slices(len(wanted), SCORE_CELLS // class_count)
    columns = np.concatenate(map_with_progress(run, "Predicting classes", choose, chunks))
    starts = np.concatenate([[0], np.cumsum(wanted)])
    return sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(len(wanted), class_count))
