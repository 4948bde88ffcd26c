"""Descriptions that were saved before the newest fields existed."""

from pathlib import Path

from warpgauge import load_gpu
from warpgauge.gpu.description import read_document
from warpgauge.gpu.fields import values_of

COPY = Path(__file__).with_name("released") / "h200-copy.toml"


def test_a_copy_of_a_shipped_description_keeps_its_values_and_inherits_later_fields():
    document, gpu = read_document(COPY), load_gpu(COPY)
    own, values = document.published | document.measured, values_of(gpu)
    assert {key: values[key] for key in own} == own
    assert "latencies.fence" not in own
    assert gpu.latencies.fence == load_gpu("h200").latencies.fence != load_gpu("h100").latencies.fence
    assert gpu.origins["latencies.fence"] == "inherited"
