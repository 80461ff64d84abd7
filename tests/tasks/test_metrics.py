from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import f1_score

from nrl_graphdb.tasks import metrics

scores = st.sampled_from([-np.inf, 0.0, 0.5, 1.0])


@settings(derandomize=True, deadline=None)
@given(st.lists(scores, min_size=1, max_size=3), st.lists(scores, max_size=3))
def test_ranking_metrics_are_the_mean_over_every_order_of_ties(positives, negatives):
    items = [(score, 1) for score in positives] + [(score, 0) for score in negatives]
    results = []
    for order in permutations(items):
        hits = np.array([hit for _, hit in sorted(order, key=lambda item: -item[0])])
        precisions = hits.cumsum() / np.arange(1, len(hits) + 1)
        results.append([hits[:2].mean(), hits[:10].mean(), precisions[hits == 1].mean()])
    found = metrics.ranking(np.array(positives), np.array(negatives), [2, 10])
    assert found == pytest.approx(np.mean(results, axis=0))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(scores, min_size=1), st.lists(scores, min_size=1))
def test_auc_counts_a_tie_as_half(positives, negatives):
    wins = [1 if good > bad else 0.5 if good == bad else 0 for good in positives for bad in negatives]
    assert metrics.auc(np.array(positives), np.array(negatives)) == pytest.approx(np.mean(wins))


def test_f1_agrees_with_scikit_learn():
    truth, predicted = (np.random.default_rng(0).random((2, 60, 7)) < 0.3).astype(int)
    assert metrics.f1(sparse.csr_array(truth), sparse.csr_array(predicted)) == pytest.approx(
        {f"{average}F1": f1_score(truth, predicted, average=average) for average in ("micro", "macro")}
    )


def test_clusters_are_matched_to_classes_one_to_one():
    classes = np.array([0, 0, 0, 0, 1, 1])
    assert metrics.agreement(classes, np.array([5, 5, 5, 5, 2, 2])) == {"accuracy": 1, "nmi": 1}
    assert metrics.agreement(classes, np.array([0, 0, 1, 1, 2, 2]))["accuracy"] == pytest.approx(4 / 6)
