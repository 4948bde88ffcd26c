"""L1 and the load-store unit, against latencies and hits worked out by hand. A hit takes 30 cycles, and L2 200."""

import pytest
from model.made_up import GPU, access, changed, sass, scenario, timed

from warpgauge.engine.emulate.records import Event
from warpgauge.engine.emulate.spaces import Space
from warpgauge.engine.model.sm import l1
from warpgauge.engine.model.units import Reason

LOAD = sass("LDG.E R0, [R2]", writes=0, waits=[0])  # each waits for the one before
STORE = sass("STG.E [R2], R0")
NOP = sass("NOP")
USE = sass("NOP", waits=[0])


def line(number):
    return number * 128, 128


def loads(*spans, **fields):
    return scenario([LOAD] * len(spans) + [USE], [access(pc, span, **fields) for pc, span in enumerate(spans)])


@pytest.fixture
def one_set(monkeypatch):
    """An L1 of 16 lines."""
    monkeypatch.setattr(l1, "carveout_bytes", lambda _: GPU.limits.l1_and_shared_bytes - 16 * 128)


def test_a_line_misses_once_and_then_hits():
    timing = timed(loads(line(0), line(0), line(0)))
    assert timing.cycles == 200 + 30 + 30
    assert (timing.load_sectors, timing.load_hits, timing.l2_read_sectors) == (12, 8, 4)


def test_only_the_missing_sectors_of_a_line_are_read():
    timing = timed(loads((0, 32), (16, 64), line(0)))  # sector 0, then 0 to 2, then 0 to 3
    assert (timing.cycles, timing.load_hits, timing.l2_read_sectors) == (3 * 200, 0 + 1 + 3, 1 + 2 + 1)


def test_a_load_that_bypasses_l1_never_hits():
    timing = timed(loads(line(0), line(0), cached=False))
    assert (timing.cycles, timing.load_hits) == (2 * 200, 0)


def test_a_hit_on_a_sector_in_flight_waits_for_it():
    code = [sass("LDG.E R1, [R2]"), LOAD, USE]  # the second load issues at 1, and only it is waited for
    timing = timed(scenario(code, [access(0, line(0)), access(1, line(0))]))
    assert (timing.cycles, timing.load_hits, timing.l2_read_sectors) == (200 + 2, 4, 4)  # it then passes the banks


@pytest.mark.parametrize(
    ("lines", "hit_lines"),
    [
        ([*range(16), *range(16)], 16),
        ([*range(17), *range(17)], 0),  # each line has just been replaced when its turn comes
        ([*range(16), 0, 16, 0], 2),  # line 0 was used again, so line 16 replaces line 1
        ([*range(16), 0, 16, 1], 1),
    ],
)
def test_the_least_recently_used_line_is_replaced(one_set, lines, hit_lines):
    assert timed(loads(*map(line, lines))).load_hits == 4 * hit_lines


def test_a_line_read_for_the_last_time_is_replaced_first(one_set):
    lines = [*range(16), 16, 0]
    code = [LOAD] * 15 + [LOAD._replace(modifiers=("LU",)), LOAD, LOAD]  # so line 16 replaces line 15, not line 0
    assert timed(scenario(code, [access(pc, line(x)) for pc, x in enumerate(lines)])).load_hits == 4


@pytest.mark.parametrize(
    ("lines", "latency"),
    [
        ((0, 1, 2), 1 + 30),  # three banks: the later lines are looked up a cycle after the first
        ((0, 5, 10), 2 + 2 * 2 + 30),  # one bank, as 01 ^ 01 = 10 ^ 10 = 0: three rounds, of which two are replays
    ],
)
def test_lines_in_one_tag_bank_are_looked_up_in_turn(lines, latency):
    words = [(128 * x, 4) for x in lines]
    timing = timed(scenario([LOAD, LOAD, USE], [access(0, *words), access(1, *words)]))
    assert timing.stalls[1, Reason.GLOBAL_MEMORY] == latency - 1  # the first cycle is the next instruction's own


@pytest.mark.parametrize("wavefronts", [1, 8, 32])
def test_each_bank_conflict_adds_a_replay_to_a_shared_load(wavefronts):
    code = [sass("LDS R0, [R2]", writes=0), USE]
    timing = timed(scenario(code, [access(0, space=Space.SHARED, wavefronts=wavefronts)]))
    assert (timing.cycles, timing.shared_busy_cycles) == (25 + 2 * (wavefronts - 1), wavefronts)


@pytest.mark.parametrize(("stored_bytes", "hits"), [(32, 1), (4, 0)])
def test_a_store_is_written_through_and_kept_only_if_it_fills_its_sectors(stored_bytes, hits):
    timing = timed(scenario([STORE, LOAD], [access(0, (0, stored_bytes), event=Event.STORE), access(1, (0, 32))]))
    assert (timing.l2_write_sectors, timing.load_hits) == (1, hits)


@pytest.mark.parametrize(("lines", "sectors"), [([0, 0], 4), ([0, 1, 0], 3 * 4)])
def test_a_store_joins_one_among_the_last_eight_sectors_that_are_still_waiting(lines, sectors):
    apart = 50  # instructions, or the warp's stores would stay together whatever lies between them
    stores = [access(apart * number, line(x), event=Event.STORE) for number, x in enumerate(lines)]
    assert timed(scenario([STORE, *[NOP] * (apart - 1)] * len(lines), stores)).l2_write_sectors == sectors


def test_misses_go_to_the_far_partition_in_the_share_that_l2s_replay_found():
    # A request adds one far sector to those pending, and goes far once half of its four are: the second of these five
    # requests does, which leaves -2, and the sixth would be the next.
    runs = [[(0, 1, 1)] * 5 + [(1, 2, 1)]]
    requests = [access(0, line(x), run=x) for x in range(5)]
    made_up = scenario([LOAD, USE], requests, warps=runs, gpu=changed(GPU, latencies={"branch": 0}))
    made_up.trace.counts["requests"][0] = made_up.traffic.by_instruction["far"][0] = 5
    assert timed(made_up).cycles == 5 * 200 + 150


@pytest.mark.parametrize(
    ("resident", "block_kb", "carveout_kb"),
    [
        (2, 10, 64),  # twice the 20 KB that are needed, and the next size that exists
        (2, 50, 132),  # twice would be over half of the 256 KB, so 128, and the next size
        (3, 60, 196),  # 180 KB are needed
    ],
)
def test_the_carveout_leaves_room_for_twice_the_resident_blocks(resident, block_kb, carveout_kb):
    assert l1.carveout_bytes(scenario([USE], resident=resident, shared_bytes=1024 * block_kb)) == 1024 * carveout_kb
