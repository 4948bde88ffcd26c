import json
from pathlib import Path

import pytest

from warpgauge import load_gpu
from warpgauge.gpu.placement import placed_blocks

GPU = load_gpu("h200")
GROUPS = round(GPU.sms * GPU.dispatch.grouped_share), GPU.dispatch.group_sms


def test_the_groups_give_the_drivers_count_for_every_size():
    takes = json.loads(Path(__file__).parents[1].joinpath("calibrate/h200.json").read_text())["takes"]
    placed = dict(takes["clusters"]["samples"]["placed"])
    assert {size: placed_blocks(size, 1, *GROUPS) for size in placed} == placed and len(placed) == 14


@pytest.mark.parametrize(
    ("size", "resident", "blocks"), [(3, 2, 237), (4, 2, 248), (8, 2, 240), (16, 2, 224), (8, 4, 496)]
)
def test_blocks_that_share_sms_fill_the_gaps(size, resident, blocks):
    """As an H200's driver counts them."""
    assert placed_blocks(size, resident, *GROUPS) == blocks
