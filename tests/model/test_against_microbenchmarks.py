"""Costs that have no field of their own, against the microbenchmarks that isolate them on an H200."""

import json
from pathlib import Path

import pytest
from launches import predicted

from warpgauge.gpu.description import load_gpu
from warpgauge.hardware.calibrate import parts

pytestmark = pytest.mark.slow

H200 = load_gpu("h200")
CONFLICTS = Path(parts.__file__).with_name("conflicts.cu")
MEASURED_NS = json.loads(Path(__file__).parents[1].joinpath("calibrate/h200.json").read_text())["takes"]["conflicts"]
MEASURED_NS = MEASURED_NS["samples"]
MB = 1 << 20


def ns(kernel, blocks, *args, cache="warm"):
    found = predicted(CONFLICTS, kernel, blocks, 256, *args, gpu=H200, cache=cache, advice=False)
    return (found.time_us - H200.dispatch.floor_us) * 1000, found


@pytest.mark.parametrize(("run", "gap"), [(1, 1), (4, 1), (4, 32), (32, 32), (32, 1)])
def test_atomics_on_sorted_keys(run, gap):
    total, _ = ns("add_runs", 8192, f"u32:{MB}", run, gap, MB - 1)
    assert total / (8192 * 8 * 4) == pytest.approx(MEASURED_NS[f"Atomics in runs of {run}, {4 * gap} B apart"], rel=0.3)


@pytest.mark.parametrize(("pad", "sectors_per_line"), [(0, 4), (16, 4.5), (32, 4)])
def test_asynchronous_copies_into_padded_rows(pad, sectors_per_line):
    """Nsight Compute counts these sectors."""
    lines = 528 * 32 * 260
    total, found = ns("copy_rows", 528, f"u8:{8 * MB}", pad, 8 * MB - 1, 260)
    assert found.counters.global_load_sectors == pytest.approx(lines * sectors_per_line, rel=0.01)
    assert total / lines == pytest.approx(MEASURED_NS[f"Asynchronous copies to rows padded by {pad} B"], rel=0.15)


def test_an_update_in_place_costs_invalidations():
    data = f"u32:{64 * MB}"
    copied, updated = (ns("update_sectors", 65536, f"in={data}", f"out={x}", cache="cold")[0] for x in (data, "@in"))
    measured = MEASURED_NS["The same, updated in place"] / MEASURED_NS["Lines that four blocks share, copied"]
    assert updated / copied == pytest.approx(measured, rel=0.3)


@pytest.mark.parametrize(("values", "cycles"), [(1, 28), (32, 369)])
def test_a_match_takes_its_values_in_turn(values, cycles):
    """The latencies are those of the calibration's table of instructions."""
    times = [predicted("model/costs.cu", "matches", 1, 32, "u32:32", values, x).time_us for x in (100, 300)]
    assert (times[1] - times[0]) * 1979 / 200 == pytest.approx(cycles, abs=40)


def test_only_a_long_loop_waits_for_its_instructions():
    def cycles_each(name, instructions):
        once, twice = (predicted("model/costs.cu", name, 1, 32, "f32:32", n, gpu=H200, advice=False) for n in (10, 20))
        executed = twice.counters.warp_instructions - once.counters.warp_instructions
        assert executed >= 10 * instructions
        return (twice.time_us - once.time_us) * H200.clock_mhz / executed, twice.stalls["branch"]

    assert cycles_each("body<1000>", 1000)[1] < 0.01
    assert cycles_each("body<3000>", 3000)[0] >= 0.98 * H200.fetch.near_cycles


def calibration(part):
    takes = json.loads(Path(__file__).parents[1].joinpath("calibrate/h200.json").read_text())["takes"]
    return CONFLICTS.with_name(f"{part}.cu"), takes[part]["samples"]


@pytest.mark.parametrize("table_bytes", [1024, 8192])
def test_a_chain_through_constant_memory_misses_beyond_the_cache(table_bytes):
    source, samples = calibration("constants")
    once, twice = (
        predicted(source, "chain", 132, 32, "u32:1", table_bytes // 64, steps, gpu=H200, advice=False).time_us
        for steps in (4096, 8192)
    )
    assert 1000 * (twice - once) / 4096 == pytest.approx(dict(samples["chain_ns"])[table_bytes], rel=0.1)


@pytest.mark.parametrize("sms", [1, 132])
def test_constant_misses_arrive_more_slowly_when_all_sms_have_them(sms):
    source, samples = calibration("constants")
    found = predicted(source, "scatter", sms, 1024, "u32:1", 4096, gpu=H200, advice=False)
    assert 1000 * found.time_us / 4096 / 32 == pytest.approx(dict(samples["scatter_ns"])[sms], rel=0.25)


@pytest.mark.parametrize("kernel", ["meet", "call"])
@pytest.mark.parametrize(("reading", "skipper"), [("trip_ns", 32), ("parted_ns", 0)])
def test_a_change_of_course_costs_a_warp_time(kernel, reading, skipper):
    source, samples = calibration("reconvergence")
    once, twice = (
        predicted(source, kernel, 1, 32, "f32:32", skipper, trips, gpu=H200, advice=False).time_us for trips in (10, 20)
    )
    assert 100 * (twice - once) == pytest.approx(samples[kernel][reading], rel=0.05)


@pytest.mark.parametrize(("floats", "measured_us"), [(5, 119), (7, 387), (9, 597)])
def test_a_warps_stores_to_the_members_of_small_structs_merge(floats, measured_us):
    blocks = 64 * MB // floats // 256
    found = predicted(
        "model/costs.cu", f"fill_structs<{floats}>", blocks, 256, f"f32:{64 * MB}", gpu=H200, advice=False
    )
    assert found.time_us == pytest.approx(measured_us, rel=0.5 if floats == 5 else 0.2)


@pytest.mark.parametrize("width_bits", [3, 4, 5])
def test_an_update_in_place_is_slower_where_blocks_split_lines(width_bits):
    source, samples = calibration("updates")
    found = predicted(source, "update_tiles", 65536, 256, f"f32:{64 * MB}", 8192, width_bits, 0, gpu=H200, advice=False)
    _, across_ns, down_ns = samples["tiles"][width_bits - 3]
    assert 1000 * found.time_us / (2 * MB) == pytest.approx((across_ns + down_ns) / 2, rel=0.15)
