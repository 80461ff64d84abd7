"""The hand-written gradients, and the skip-gram apart from random walks."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, log_expit

from nrl_graphdb.blocks.simd import LANES, aligned_zeros
from nrl_graphdb.blocks.skipgram import SkipGram
from nrl_graphdb.blocks.skipgram_gradients import BLOCK, DECAY, POOL, fill_gradients, new_piece, packed_width
from nrl_graphdb.core.run import Run

NEGATIVES, SHIFT = 5, 2.0


def kernel_gradients(vectors, nodes, pool, weights, centres, samples):
    """[position, lane, dimension], unpacked from the kernel's bytes."""
    count, width = len(nodes), -(-vectors.shape[1] // LANES) * LANES
    padded = aligned_zeros(len(vectors), width)
    padded[:, : vectors.shape[1]] = vectors
    piece, out = new_piece(width, count, len(weights), samples), aligned_zeros(nodes.size, packed_width(width))
    piece.nodes[:], piece.pool_nodes[:], piece.weights[:] = nodes.ravel(), pool, weights
    piece.places[:] = np.arange(nodes.size) * out.shape[1]
    fill_gradients(padded, piece, count, centres, len(weights), NEGATIVES, SHIFT, out)
    directions = out.view(np.int8).reshape(count, LANES, -1, LANES, 4).swapaxes(3, 4).reshape(count, LANES, -1)
    assert not directions[:, :, vectors.shape[1] :].any()
    return directions[:, :, : vectors.shape[1]] / 127 * piece.lengths.reshape(count, LANES, 1)


def plain_gradients(vectors, nodes, pool, weights, centres, samples):
    x = vectors[np.maximum(nodes, 0)]
    gradients, masses = np.zeros((*nodes.shape, vectors.shape[1])), np.zeros((*nodes.shape, 1))
    for a in range(min(centres, len(nodes))):
        for b, weight in zip(range(a + 1, len(nodes)), weights, strict=False):
            present = weight * (nodes[b, :, None] >= 0)
            pull = present * expit(SHIFT - np.sum(x[a] * x[b], axis=1, keepdims=True))
            gradients[[a, b]] += pull * x[[b, a]]
            masses[[a, b]] += present
    z = vectors[pool[np.arange(len(nodes) * samples).reshape(-1, samples) % POOL]]
    odds = expit(np.einsum("pld,psd->pls", x, z) - SHIFT)
    for start in range(0, len(nodes), BLOCK):
        block = slice(start, start + BLOCK)
        usual = odds[block].mean(axis=(0, 2))[:, None]
        push = (odds[block] - usual) @ z[block] / samples + usual * vectors[pool].mean(axis=0)
        gradients[block] -= NEGATIVES * masses[block] * push
    squares = np.sum(x * x, axis=2, keepdims=True)
    return gradients - DECAY * masses * x * squares / (1 + squares)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    dimension=st.sampled_from([1, 7, 16, 50, 128, 300]),
    count=st.integers(2, 90),
    reach=st.integers(1, 30),
    centres=st.integers(1, 90),
    samples=st.sampled_from([4, 5, POOL]),
    length=st.sampled_from([0.1, 2, 5]),
)
def test_gradients_match_plain_numpy(dimension, count, reach, centres, samples, length):
    generator = np.random.default_rng(count)
    vectors = generator.normal(size=(200, dimension)) * length / dimension**0.5
    nodes = generator.integers(200, size=(count, LANES))
    nodes[np.arange(count)[:, None] >= generator.integers(2 * count, size=LANES)] = -1
    case = (vectors, nodes, generator.integers(200, size=POOL), generator.random(reach), centres, samples)
    expected = plain_gradients(*case)
    rounding = np.linalg.norm(expected, axis=2, keepdims=True) / 254
    assert (abs(kernel_gradients(*case) - expected) <= rounding + 0.003 * reach * abs(vectors).max()).all()


def test_the_mean_gradient_is_the_slope_of_the_objective():
    generator = np.random.default_rng(0)
    vectors = generator.normal(0.2, 0.5, size=(30, 6))
    nodes = np.repeat(np.arange(24)[:, None], LANES, axis=1)

    def objective(x):  # of node 10, whose window holds its two neighbours
        noise = NEGATIVES * log_expit(SHIFT - vectors @ x).mean() - DECAY * (x @ x - np.log1p(x @ x)) / 2
        return log_expit(vectors[[9, 11]] @ x - SHIFT).sum() + 2 * noise

    slope = [(objective(vectors[10] + step) - objective(vectors[10] - step)) / 2e-5 for step in 1e-5 * np.eye(6)]
    draws = [
        kernel_gradients(vectors, nodes, pool, [1], 24, 5)[10, 0] for pool in generator.integers(30, size=(2000, POOL))
    ]
    np.testing.assert_allclose(np.mean(draws, axis=0), slope, atol=0.03 * np.linalg.norm(slope))


class Sentences:
    """Each sentence draws its words from one topic of ten words. Word 40 is never used."""

    node_count, count = 41, 403

    def __init__(self, length):
        generator = np.random.default_rng(0)
        self.length = length
        self.words = generator.integers(10, size=(self.count, length)) + 10 * (np.arange(self.count) % 4)[:, None]

    def fill(self, first, out):
        out[:] = self.words[first : first + len(out)]

    def visits(self):
        return np.bincount(self.words.ravel(), minlength=self.node_count)


@pytest.mark.parametrize("length", [2, 18, 300])
def test_any_corpus_can_be_learned(length):
    vectors = SkipGram(dimension=20, window=5, negatives=5, rate=0.025).train(Sentences(length), Run())
    assert not vectors[40].any()
    topics = vectors[:40].reshape(4, 10, -1).mean(axis=1)
    assert np.array_equal(np.argmax(vectors[:40] @ topics.T, axis=1), np.arange(40) // 10)


def test_training_starts_from_initial_vectors():
    initial = np.random.default_rng(0).normal(size=(41, 20)).astype(np.float32)
    vectors = SkipGram(dimension=20, window=5, negatives=5, rate=1e-7).train(Sentences(18), Run(), initial)
    np.testing.assert_allclose(vectors[:40], initial[:40], atol=0.02)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names x86 features")
def test_gradients_are_right_with_narrow_registers():
    narrow = {**os.environ, "NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "+sse2"}
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_gradients_match_plain_numpy"]
    finished = subprocess.run(command, env=narrow, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stdout
