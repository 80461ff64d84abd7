import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from nrl_graphdb.blocks import products
from nrl_graphdb.blocks.factorise import principal
from nrl_graphdb.core.run import Run


@settings(max_examples=80, derandomize=True, deadline=None)
@given(
    shape=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    width=st.integers(1, 150),
    density=st.sampled_from([0, 0.1, 1]),
    index=st.sampled_from([np.int32, np.int64]),
)
def test_the_sparse_product_is_scipys_at_any_width(shape, width, density, index):
    random = np.random.default_rng(0)
    matrix, dense = (
        sparse.random_array(shape, density=density, format="csr", rng=random),
        random.random((shape[1], width)),
    )
    matrix.indices, matrix.indptr = matrix.indices.astype(index), matrix.indptr.astype(index)
    assert np.allclose(products.multiply(matrix, dense, Run()), matrix @ dense, rtol=1e-5)
    assert len(products._multiply_rows.signatures) == 1


@pytest.mark.parametrize("width", [1, 19, 64])
def test_dot_products_along_entries_are_those_of_the_dense_product(width):
    matrix = sparse.random_array((9000, 9000), density=2e-4, format="csr", rng=np.random.default_rng(0))
    vectors, (rows, columns) = products.noise(9000, width, Run(), 0), matrix.tocoo().coords
    expected = (vectors[rows] * vectors[columns]).sum(axis=1)
    assert np.allclose(products.along(matrix, vectors, Run(threads=3)), expected, atol=1e-5)


def test_a_product_in_many_chunks_covers_every_row():
    random = np.random.default_rng(0)
    hub = sparse.csr_array(np.ones((1, 50_000)))
    rest = sparse.random_array((3000, 50_000), density=1e-3, rng=random)
    matrix = sparse.vstack([hub * 0, hub, rest, sparse.csr_array((9, 50_000))], format="csr")
    dense = products.noise(50_000, 200, Run(), 0)
    assert np.allclose(products.multiply(matrix, dense, Run(threads=3)), matrix @ dense, atol=1e-2)


@pytest.mark.parametrize("shape", [(300, 12), (300, 200), (6, 200), (600, 500), (200, 1100)])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("centred", [False, True])
def test_the_principal_directions_are_those_of_an_exact_svd(shape, kind, centred):
    random = np.random.default_rng(0)
    signal = random.normal(size=(shape[0], 3)) * [9, 5, 3] @ random.normal(size=(3, shape[1]))
    matrix = (signal + random.normal(size=shape) / 2 + 1).astype(np.float32)
    centre = matrix.mean(axis=0) if centred else None
    values, directions = principal(kind(matrix), 8, Run(), centre)
    _, exact, rows = np.linalg.svd(matrix - centre if centred else matrix, full_matrices=False)
    assert np.allclose(values[:3], exact[:3] ** 2, rtol=0.01)
    assert np.allclose(np.abs(rows[:3] @ directions[:, :3]), np.eye(3), atol=0.02)
