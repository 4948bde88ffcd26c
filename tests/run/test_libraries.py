"""A C++ program that calls cuBLAS and cuRAND, and the convolutions that stand in for cuDNN's."""

from pathlib import Path

import numpy as np
import pytest
from scipy.signal import correlate

import warpgauge
from warpgauge.programs.run.calls.libraries.convolutions import Geometry, convolve, data_gradient, filter_gradient

PROGRAM = Path(__file__).parent / "libraries.cu"


def test_a_program_gets_right_results_and_estimated_times(capfd):
    result = warpgauge.run(PROGRAM, gpu="h200")
    assert (capfd.readouterr().out, result.status, dict(result.uncovered)) == ("passed\n", 0, {})
    assert all(x.is_library_estimate and x.time_us > 0 for x in result.kernels)
    assert {x.name: x.launches for x in result.kernels}["cuBLAS product, f32"] == 3
    assert any("cuRAND's numbers come from NumPy" in x for x in result.warnings)


def test_an_array_that_outgrows_its_allocation_stops_the_program():
    assert "does not lie within one allocation" in warpgauge.run(PROGRAM, args=["too long"]).stopped


def test_a_convolution_is_scipys_correlation():
    random = np.random.default_rng(0)
    x, w = random.random((1, 3, 7, 8)), random.random((1, 3, 2, 3))
    found = convolve(x, w, (1, 1, 3, 3), Geometry((2, 2), (1, 1), (0, 0), (0, 0)))
    assert found == pytest.approx(correlate(x, w, "valid")[..., ::2, ::2])


@pytest.mark.parametrize("seed", range(20))
def test_the_gradients_are_the_convolutions_adjoints(seed):
    random = np.random.default_rng(seed)
    dimensions, groups, ins, outs = random.integers(1, 4, 4)
    taps, strides, dilations, before, after = random.integers(1, 4, (5, dimensions))
    size = random.integers(7, 10, dimensions)
    geometry = Geometry(*map(tuple, (strides, dilations, before - 1, after - 1)))
    output_size = (size + before + after - 3 - (taps - 1) * dilations) // strides + 1
    x, w = random.random((2, groups * ins, *size)), random.random((groups * outs, ins, *taps))
    dy = random.random((2, groups * outs, *output_size))
    forward = np.vdot(convolve(x, w, dy.shape, geometry), dy)
    assert np.vdot(data_gradient(dy, w, x.shape, geometry), x) == pytest.approx(forward)
    assert np.vdot(filter_gradient(x, dy, w.shape, geometry), w) == pytest.approx(forward)
