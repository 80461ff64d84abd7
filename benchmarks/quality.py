"""The one measure of quality for us and for peers. It shares no code with the product."""

import warnings

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer, normalize
from sklearn.svm import LinearSVC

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


def survey_f1(vectors: Array, classes: list[list[str]], labelled: float) -> tuple[float, float]:
    """Micro- and Macro-F1 as in Zhang et al.'s survey (7.3.1): LIBLINEAR's SVM, the mean of 10 random splits."""
    x, y = _single(vectors, classes)
    scores = []
    for split in range(10):
        known, hidden = np.split(np.random.default_rng(split).permutation(len(y)), [int(labelled * len(y))])
        predicted = LinearSVC(random_state=split).fit(x[known], y[known]).predict(x[hidden])
        scores.append([f1_score(y[hidden], predicted, average=average) for average in ("micro", "macro")])
    micro, macro = np.mean(scores, axis=0)
    return float(micro), float(macro)


def survey_clustering(vectors: Array, classes: list[list[str]]) -> tuple[float, float, float]:
    """NMI and accuracy as in the survey: k-means with a cluster for each class, the mean of 20 starts.

    The survey does not say how it normalises. The first figure divides by the mean of the two entropies, as
    scikit-learn does; the third by the larger, which gives the lowest NMI of the usual forms.
    """
    x, y = _single(vectors, classes)
    scores = []
    for start in range(20):
        clusters = KMeans(len(set(y)), n_init=1, random_state=start).fit_predict(x)
        overlaps = contingency_matrix(y, clusters)
        matched = overlaps[linear_sum_assignment(overlaps, maximize=True)].sum()
        nmis = [normalized_mutual_info_score(y, clusters, average_method=mean) for mean in ("arithmetic", "max")]
        scores.append([nmis[0], matched / len(y), nmis[1]])
    nmi, accuracy, lowest = np.mean(scores, axis=0)
    return float(nmi), float(accuracy), float(lowest)


def _single(vectors: Array, classes: list[list[str]]) -> tuple[Array, Array]:
    rows = np.flatnonzero([len(own) for own in classes])
    return vectors[rows], np.array([classes[row][0] for row in rows])
