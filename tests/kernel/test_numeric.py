import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from beam_features._kernel import numeric
from beam_features._kernel.twin import numeric as twin

matrices = arrays(np.float64, array_shapes(min_dims=2, max_dims=2, min_side=0, max_side=20))


@given(matrices, st.booleans())
def test_normalize_equals_its_twin(matrix, squared):
    results = [(np.empty(matrix.shape), np.empty(len(matrix))) for _ in range(2)]
    for kernel, outs in zip([numeric, twin], results, strict=True):
        kernel.normalize(matrix, squared, *outs)
    np.testing.assert_equal(*results)


@pytest.mark.parametrize("kernel", [numeric, twin])
def test_products_build_on_earlier_ones(kernel):
    out = np.empty((2, 4))
    kernel.products(np.array([[2.0, 3.0], [-1.0, 5.0]]), np.array([[-1, 1], [0, 0], [1, 0], [-1, 0]]), out)
    assert out.tolist() == [[3, 6, 12, 2], [5, -5, 5, -1]]


@given(st.lists(st.integers(1, 7), max_size=60), st.sampled_from([1, 2, 4]), st.integers(0, 10))
def test_pairing_up_keeps_the_total_weight_and_equals_its_twin(given_weights, bit, least):
    results = []
    for kernel in (numeric, twin):
        values, weights = np.arange(len(given_weights), dtype=np.float64), np.array(given_weights, np.int64)
        kept = kernel.pair_up(values, weights, bit, least)
        assert weights[:kept].sum() == sum(given_weights)
        results.append((values[:kept], weights[:kept]))
    np.testing.assert_equal(*results)


@pytest.mark.parametrize("term", [(0, 0), (-2, 0), (-1, 2), (-1, -1)])
def test_the_kernel_refuses_a_term_out_of_range(term):
    from beam_features._kernel.c import numeric as compiled

    with pytest.raises(ValueError, match="out of range"):
        compiled.products(np.ones((3, 2)), np.array([term]), np.empty((3, 1)))
