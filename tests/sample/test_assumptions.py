from pathlib import Path

import numpy as np
import pytest
from launches import line_of, predicted

import warpgauge
from warpgauge.base.errors import InputError

LOOPS = "sample/loops.cu"
N = 1 << 16


def gather(index, table=f"f32:{N}"):
    return predicted(LOOPS, "gather", N // 256, 256, N, index, table, f"f32:{N}")


def test_an_address_from_a_buffer_without_contents_names_that_buffer_alone():
    (warning,) = gather(f"i32:{N}").warnings
    assert "index, whose contents were not given" in warning
    assert line_of(LOOPS, "table[index[i]]") in warning


def test_given_contents_are_followed():
    index = np.random.default_rng(0).integers(0, N, N, dtype=np.int32)
    sectors = sum(np.unique(warp // 8).size for warp in index.reshape(-1, 32))
    prediction = gather(index)
    assert prediction.counters.global_load_sectors == N // 8 + sectors
    assert not prediction.warnings


def test_a_permutation_reaches_every_element_and_none_beyond():
    assert gather(f"i32:{N}:permutation").counters.dram_read_bytes == pytest.approx(2 * 4 * N, rel=0.02)
    with pytest.raises(InputError, match=f"outside table: element {N - 1} of {N - 1}"):
        gather(f"i32:{N}:permutation", f"f32:{N - 1}")


def test_a_null_pointer_is_called_one():
    with pytest.raises(InputError, match="null"):
        gather(f"i32:{N}", 0)


def test_a_branch_on_a_tensor_core_result_names_the_opcode():
    assert any("HMMA" in warning for warning in predicted(LOOPS, "by_tensor_core", 1, 32, "f32:32").warnings)


def test_textures_are_refused_by_name():
    with pytest.raises(InputError, match="textures"):
        predicted(LOOPS, "textured", 1, 32, 1, "f32:32")


def test_one_long_row_among_many_is_found():
    lengths = np.full(10_000, 10, np.int32)
    lengths[4321] = 1_000_000
    prediction = predicted(LOOPS, "rows_of_given_length", lengths.size, 64, lengths, f"f32:{64 * lengths.size}")
    assert prediction.time_us > 1_000_000 * 4 / 1980  # a chain of multiply-adds, of four cycles each


def test_rows_too_many_to_run_get_a_warning():
    lengths = np.full(5_000_000, 10, np.int32)
    prediction = predicted(LOOPS, "rows_of_given_length", lengths.size, 64, lengths, f"f32:{64 * lengths.size}")
    assert any("can differ between blocks" in warning for warning in prediction.warnings)
    assert prediction.time_range_us[1] > 1.15 * prediction.time_us


def boxes(side, per_box):
    """The boxes at the faces of its cube have fewer neighbours, which a grid of one dimension does not show."""
    source = Path(warpgauge.__file__).parent / "suite" / "benchmarks" / "lavamd.cu"
    particles, grid = f"f64:{4 * per_box * side**3}", (side**3, per_box // 128)
    return warpgauge.predict(
        source, grid=grid, block=128, args=[particles, particles, side, per_box, 0.5], advice=False
    )


@pytest.mark.slow
def test_costly_blocks_that_differ_are_sampled_until_their_mean_is_known():
    """A box loads its own 128 particles and those of each box around it, in two halves of a sector each."""
    found, loaded_boxes = boxes(14, 128), 14**3 + (3 * 14 - 2) ** 3
    assert found.counters.global_load_sectors == pytest.approx(loaded_boxes * 128 * 2, rel=0.05)
    assert not any("uncertain by a further" in x for x in found.warnings)


@pytest.mark.slow
def test_blocks_that_are_too_costly_for_that_earn_a_warning():
    assert any("uncertain by a further" in x for x in boxes(8, 512).warnings)


def test_only_the_first_few_buffers_without_contents_are_named():
    warnings = predicted("sample/loops.cu", "steered_by_six", 1, 1, dict.fromkeys("abcdef", "i32:1"), "i32:1").warnings
    assert ["were assumed" in x for x in warnings] == [True] * 4 + [False] and "further buffers" in warnings[-1]
