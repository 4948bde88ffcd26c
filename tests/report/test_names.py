import pytest

from warpgauge.report.text import short_name


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("ns::fits<4>", "ns::fits<4>"),
        ("at::native::detail::softmax<c10::BFloat16, 8>", "softmax<BFloat16, 8>"),
        ("_ZN3lib6kernelINS_4TileILi128EN3lib4HalfEEEEvT_", "lib kernel Tile Half"),
        ("x" * 10**6, "x" * 27 + "..."),
    ],
    ids=range(4),
)
def test_a_long_name_keeps_what_tells_most(name, shown):
    assert short_name(name, 30) == shown
