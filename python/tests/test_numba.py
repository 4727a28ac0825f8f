"""Numba's kernels run on the machine."""

import numpy as np
import pytest
from numba import cuda, float32

import ptxshim
import ptxshim.numba


@cuda.jit(device=True)
def affine(value, coefficients):
    return value * coefficients[0] + coefficients[1]


@cuda.jit
def transform(source, target, coefficients, negates):
    row, column = cuda.grid(2)
    if row < source.shape[0] and column < source.shape[1]:
        value = affine(source[row, column], coefficients)
        target[row, column] = -value if negates else value


@cuda.jit
def reverse(values, waits):
    staged = cuda.shared.array(0, float32)
    staged[cuda.threadIdx.x] = values[cuda.threadIdx.x]
    if waits:
        cuda.syncthreads()
    values[cuda.threadIdx.x] = staged[cuda.blockDim.x - 1 - cuda.threadIdx.x]


def test_strided_views_tuples_and_device_functions_work() -> None:
    source, whole = np.arange(35.0).reshape(7, 5).T[::-1], np.zeros((5, 14))
    ptxshim.numba.launch(transform, (2, 2), (4, 4), source, whole[:, ::2], (2, np.float32(0.5)), True)
    np.testing.assert_array_equal(whole[:, ::2], -(2 * source + 0.5))
    assert not whole[:, 1::2].any()


def test_a_missing_barrier_is_a_race_at_its_line() -> None:
    values = np.arange(64, dtype=np.float32)
    ptxshim.numba.launch(reverse, 1, 64, values, True, shared=256)
    assert values.tolist() == list(range(63, -1, -1))
    with pytest.raises(ptxshim.LaunchFailed, match=r"test_numba\.py:\d+") as failure:
        ptxshim.numba.launch(reverse, 1, 64, values, False, shared=256)
    assert "data-race" in [defect.kind for defect in failure.value.launched.defects]
