"""The one measure of quality for us and for peers. It shares no code with the product."""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer, normalize

from nrl_graphdb.core.arrays import Array


def micro_f1(vectors: Array, classes: list[list[str]], labelled: float = 0.5, splits: int = 5) -> float:
    """Unit vectors, one-vs-rest logistic regression (C = 10), each node given its true number of classes."""
    rows = np.flatnonzero([len(own) for own in classes])
    x, y = normalize(vectors[rows]), MultiLabelBinarizer().fit_transform([classes[row] for row in rows])
    scores = []
    for split in range(splits):
        known, hidden = np.split(np.random.default_rng(split).permutation(len(rows)), [int(labelled * len(rows))])
        with warnings.catch_warnings(action="ignore"):  # a rare class may have no labelled node
            model = OneVsRestClassifier(LogisticRegression(C=10, max_iter=300)).fit(x[known], y[known])
        ranks = np.argsort(np.argsort(-model.predict_proba(x[hidden]), axis=1), axis=1)
        scores.append(f1_score(y[hidden], ranks < y[hidden].sum(axis=1, keepdims=True), average="micro"))
    return float(np.mean(scores))
