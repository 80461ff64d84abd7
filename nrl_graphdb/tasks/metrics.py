"""Measures of quality. Tied scores count as if they were in random order, so a tie neither helps nor harms."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score, roc_auc_score
from sklearn.metrics.cluster import contingency_matrix

from nrl_graphdb.core.arrays import Array, Sparse


def f1(truth: Sparse, predicted: Sparse) -> dict[str, float]:
    """Micro- and Macro-F1 of two 0/1 matrices of nodes by classes. A class that is in neither does not count."""
    hits, totals = truth.multiply(predicted).sum(axis=0), truth.sum(axis=0) + predicted.sum(axis=0)
    return {
        "microF1": float(2 * hits.sum() / totals.sum()),
        "macroF1": float(np.mean(2 * hits[totals > 0] / totals[totals > 0])),
    }


def agreement(classes: Array, clusters: Array) -> dict[str, float]:
    """Accuracy under the best one-to-one matching of clusters to classes, and normalised mutual information."""
    table = contingency_matrix(classes, clusters)
    return {
        "accuracy": float(table[linear_sum_assignment(table, maximize=True)].sum() / len(classes)),
        "nmi": float(normalized_mutual_info_score(classes, clusters)),
    }


def auc(positives: Array, negatives: Array) -> float:
    """The chance that a positive scores above a negative. Scores may be infinite."""
    ranks = np.unique(np.concatenate([positives, negatives]), return_inverse=True)[1]
    return float(roc_auc_score(np.arange(len(ranks)) < len(positives), ranks))


def ranking(positives: Array, negatives: Array, cutoffs: Sequence[int]) -> list[float]:
    """Precision at each cutoff, then average precision, of one list sorted by score. It needs a positive."""
    levels, right = np.unique(positives, return_counts=True)
    rivals = np.sort(negatives[negatives >= levels[0]])
    lower, upper = np.searchsorted(rivals, levels, "left"), np.searchsorted(rivals, levels, "right")
    right_before = len(positives) - np.cumsum(right)
    before, tied = right_before + len(rivals) - upper, right + upper - lower
    listed = len(positives) + len(negatives)
    precisions = [float(np.sum(np.clip(k - before, 0, tied) * right / tied)) / min(k, listed) for k in cutoffs]

    # A place within a tie holds a positive with chance right / tied, and the tie's other positives are spread evenly.
    tie = np.repeat(np.arange(len(levels)), tied)
    ahead = np.arange(len(tie)) - (np.cumsum(tied) - tied)[tie]
    found = right_before[tie] + 1 + ahead * ((right - 1) / np.maximum(tied - 1, 1))[tie]
    return [*precisions, float(np.sum((right / tied)[tie] * found / (before[tie] + ahead + 1))) / len(positives)]
