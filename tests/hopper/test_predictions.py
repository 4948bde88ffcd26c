"""What the model makes of pipelines. No GPU has timed these kernels, so the tests are of counts, bounds and order."""

import functools
from pathlib import Path

import numpy as np
import pytest

import warpgauge
from warpgauge.emulate.clusters import dispatched, with_peers

KERNELS = Path(__file__).parents[2] / "validation" / "hopper"


@functools.cache
def predicted(name, **values):
    return warpgauge.predict(KERNELS / f"{name}.toml", values=values, advice=False)


def test_a_deep_ring_streams_at_the_rate_of_dram_and_passes_no_l1():
    found = predicted("stream")
    assert found.limiter == "dram" and found.counters.dram_read_bytes == pytest.approx(2**28, rel=0.02)
    assert found.counters.global_load_sectors == 0 and found.counters.l2_write_sectors == pytest.approx(2**23, rel=0.02)
    assert any("has not been compared with a GPU" in x for x in found.warnings)


def test_a_lone_block_waits_for_each_tile_unless_more_are_on_their_way():
    one, four = (predicted("stream", blocks=1, tiles=1000, stages=stages) for stages in (1, 4))
    gpu = warpgauge.load_gpu("h100")
    assert one.time_us > 1000 * gpu.dram.latency_cycles / gpu.clock_mhz > four.time_us
    assert one.limiter == "latency" and any("async.cuh" in x.file for x in one.hotspots[:2])


def test_a_multicast_spares_l2_and_a_shallow_pipeline_starves_the_tensor_cores():
    alone, paired = predicted("gemm", n=2048), predicted("gemm", n=2048, blocks=2)
    assert paired.counters.l2_read_sectors < 0.9 * alone.counters.l2_read_sectors
    assert predicted("gemm", n=2048, stages=2).time_us > 1.2 * alone.time_us
    for found in (alone, paired):
        assert found.gflops["tensor"].achieved * found.time_us * 1000 == pytest.approx(2 * 2048**3)
        assert found.counters.dram_read_bytes == pytest.approx(4 * 2048**2, rel=0.05)
    assert any("keep in step" in x for x in paired.warnings) and not any("keep in step" in x for x in alone.warnings)


def test_each_wave_of_a_large_product_fetches_the_matrix_that_its_blocks_share():
    """A wave is two rows of tiles, which read all of B. That is 128 MiB, so L2 keeps little of it for the next."""
    waves = 64 * 64 / 132
    assert 0.7 < predicted("gemm", n=8192, blocks=2).counters.dram_read_bytes / (waves * 2**27) < 1.1


def test_long_pipelines_are_followed_side_by_side():
    n, k = 1408, 1 << 17
    maps = [{"tensormap": f"f16:{n}x{k}", "box": (128, 64), "swizzle": 128}] * 2
    shape = {"grid": (11, 11), "block": 384, "shared": 4 * (32768 + 16)}
    found = warpgauge.predict(KERNELS / "gemm.cu", **shape, args=[f"f16:{n * n}", *maps, n, k], advice=False)
    assert found.counters.dram_read_bytes == pytest.approx(4 * n * k, rel=0.15)
    assert not any("were followed" in x for x in found.warnings)


@pytest.mark.parametrize("alignment", [4, 16])
def test_copied_indices_steer_the_loads_that_follow(alignment):
    found = predicted("gather", tiles=64, blocks=16, alignment=alignment)
    indices_sectors = 64 * 1024 // 8 * (alignment == 4)
    assert found.counters.global_load_sectors - indices_sectors == pytest.approx(64 * 1024, rel=0.02)


def test_other_blocks_memory_is_slower_than_a_blocks_own():
    own, spread = (predicted("histogram", n=2**20, bins=1024, blocks=blocks) for blocks in (1, 4))
    assert spread.time_us > own.time_us


def test_a_program_and_its_captures(tmp_path, capfd):
    program = warpgauge.run(Path(__file__).with_name("program.cu"), output=tmp_path / "out", advice=False)
    assert f"{(64 * 40 + 3) % 50} 1000 0 1\n" in capfd.readouterr().out and not program.uncovered
    assert any("more than the swizzle" in x for x in program.warnings)
    again = warpgauge.predict_folder(tmp_path / "out", advice=False)
    assert [(x.name, x.time_us) for x in again.kernels] == [(x.name, x.time_us) for x in program.kernels]
    older = warpgauge.predict_folder(tmp_path / "out", gpu="a100", advice=False)
    assert any(x.time_us is None and "bulk copies (TMA) and Hopper's mbarriers" in x.error for x in older.kernels)


def test_a_cluster_must_fit_the_grid():
    with pytest.raises(warpgauge.InputError, match="does not divide"):
        predicted("histogram", blocks=16)


@pytest.mark.parametrize("seed", range(20))
def test_peers_are_whole_clusters_each_once(seed):
    random = np.random.default_rng(seed)
    cluster = random.integers(1, 4, 3)
    grid = cluster * random.integers(1, 5, 3)
    blocks = random.permutation(grid.prod())[:7]
    ran = with_peers(blocks, tuple(grid), tuple(cluster))
    places = np.stack(np.unravel_index(ran, grid, order="F"), -1).reshape(-1, cluster.prod(), 3)
    assert set(blocks) <= set(ran) and len(set(ran)) == ran.size and blocks[0] in ran[: cluster.prod()]
    assert (places // cluster == places[:, :1] // cluster).all()
    assert (places % cluster @ [1, cluster[0], cluster[0] * cluster[1]] == np.arange(cluster.prod())).all()
    order = dispatched(np.arange(grid.prod()), tuple(grid), tuple(cluster))
    assert np.array_equal(order, with_peers(np.arange(grid.prod()), tuple(grid), tuple(cluster)))
