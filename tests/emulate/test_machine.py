"""What the machine logs of one warp, against counts made by hand."""

import numpy as np
import pytest
from launches import launch_of

from warpgauge.engine.emulate.faults import assumptions
from warpgauge.engine.emulate.machine import Machine, SkipAfter, Stopped
from warpgauge.engine.emulate.records import Event
from warpgauge.engine.emulate.slicing import Evaluation
from warpgauge.engine.emulate.spaces import Space
from warpgauge.engine.emulate.state import Status
from warpgauge.engine.emulate.storage import read_buffer
from warpgauge.engine.execute.grid import first_contents

FIRST_BLOCK = np.zeros(1, np.int64)


def machine_of(name, *args, shared=0, block_budget=10**8, **options):
    launch = launch_of("emulate/machine.cu", name, 1, 32, *args, shared=shared)
    return Machine(launch, Evaluation.STEERING, sms=132, block_budget=block_budget, **options)


def stores_of(execution):
    return execution.accesses[execution.accesses["event"] == Event.STORE]


# 32 lanes of 4 bytes, `stride` words apart, and sectors of 32 bytes.
@pytest.mark.parametrize(("stride", "segments", "sectors"), [(0, 1, 1), (1, 1, 4), (2, 32, 8), (8, 32, 32)])
def test_a_strided_store_touches_so_many_sectors(stride, segments, sectors):
    (store,) = stores_of(machine_of("strided", "i32:256", stride).run(FIRST_BLOCK))
    assert (store["segments"], store["sectors"]) == (segments, sectors)


# gcd(stride, 32) lanes fall on each bank that is used. At stride 0 they share one word, which is broadcast.
@pytest.mark.parametrize(("stride", "wavefronts"), [(0, 1), (1, 1), (2, 2), (12, 4), (32, 32), (33, 1)])
def test_lanes_on_one_bank_take_a_wavefront_each(stride, wavefronts):
    accesses = machine_of("banked", "i32:32", stride, shared=8192).run(FIRST_BLOCK).accesses
    assert accesses["wavefronts"][accesses["space"] == Space.SHARED].tolist() == [wavefronts]


def test_lanes_leave_a_loop_apart_and_reconverge_after_it():
    # A quarter of the lanes leaves after each iteration.
    assert stores_of(machine_of("uneven", "i32:160").run(FIRST_BLOCK))["lanes"].tolist() == [32, 24, 16, 8, 32]


def test_only_assumed_values_that_reach_an_address_are_reported():
    machine = machine_of("indirect", "i32:32", "i32:32", "i32:32")
    machine.run(FIRST_BLOCK)
    assert list(assumptions(machine)) == ["contents 1"]  # the second buffer, `indices`


def test_the_logs_grow_without_losing_a_record():
    rows = 300_000  # more than they have room for at first
    addresses = machine_of("fill", f"i32:{32 * rows}", rows).run(FIRST_BLOCK).segments["address"]
    assert np.array_equal(addresses[-rows:] - addresses[-rows], 128 * np.arange(rows))


def test_the_iterations_that_ran_stand_for_those_that_were_skipped():
    execution = machine_of("fill", "i32:320000", 10_000).run(FIRST_BLOCK, SkipAfter(even=100))
    stores = stores_of(execution)
    assert stores.size < 200
    assert execution.weights[stores["run"]].sum() == pytest.approx(10_000)


def test_a_block_stops_soon_after_its_budget_is_used():
    machine = machine_of("fill", "i32:320000", 10_000, block_budget=1000)
    with pytest.raises(Stopped) as caught:
        machine.run(FIRST_BLOCK)
    assert caught.value.status == Status.OVER_BUDGET
    assert 1000 < machine.budget_used < 1020  # an iteration has fewer than 20 instructions


def test_lanes_just_past_a_buffer_are_dropped_only_on_request():
    machine = machine_of("strided", "i32:20", 1)
    with pytest.raises(Stopped):
        machine.run(FIRST_BLOCK)
    assert (machine.state.status, machine.state.fault.lane) == (Status.OUT_OF_BOUNDS, 20)
    (store,) = stores_of(machine_of("strided", "i32:20", 1, drops_stray_accesses=True).run(FIRST_BLOCK))
    assert store["lanes"] == 20


def contents_of(machine, index, words):
    read_buffer(machine.state, machine.pages, index, result := np.empty(words, np.uint32))
    return result


@pytest.mark.parametrize("width", [1, 2, 16])
@pytest.mark.parametrize(
    "given", ["bf16:1024", "f16:1024", "f32:1024", "f64:1024", "u8:1024", "i32:1024:random(-9999, 9999)"]
)
def test_a_warp_loads_what_a_buffer_holds_word_by_word(width, given):
    launch = launch_of("emulate/machine.cu", f"widen_{width}", 1, 32, given, "i32:128:zeros", 20)
    machine = Machine(launch, Evaluation.EVERYTHING, sms=1, block_budget=1000)
    machine.run(FIRST_BLOCK)
    held = contents_of(machine, 0, 256).view(f"i{min(width, 4)}").reshape(-1, max(width // 4, 1))
    expected = held[np.arange(20) * 3 // 2].ravel().tolist()
    assert contents_of(machine, 1, 128).view(np.int32).tolist() == expected + [0] * (128 - len(expected))


def test_random_floats_are_rounded_down_in_every_format():
    def values(element):
        launch = launch_of("emulate/machine.cu", "widen_16", 1, 32, f"{element}:100000", "i32:128", 0)
        return first_contents(launch)[0].view(element.replace("f", "float"))

    exact = values("f64")
    for narrow in map(values, ("f32", "f16")):  # some of the halves are subnormal
        assert np.all((narrow <= exact) & (exact < np.nextafter(narrow, narrow.dtype.type(2))))
