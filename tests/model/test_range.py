"""The range of a time, and which assumptions earn a warning."""

import pytest
from launches import H100, predicted

from warpgauge import load_gpu, override

UNEVEN = "sample/uneven.cu"
N = 1 << 22
FLOATS = f"f32:{N}"


def launch(name, *args, **options):
    return predicted(UNEVEN, name, N // 256, 256, *args, advice=False, **options)


def width(found):
    low, high = found.time_range_us
    assert low < found.time_us < high
    return high / low


def test_contents_that_only_a_slow_path_reads_get_no_warning():
    assert launch("divide", FLOATS, FLOATS, FLOATS).warnings == ()


def test_contents_that_change_the_path_but_not_the_time_get_no_warning():
    assert launch("clamp_in_place", FLOATS, FLOATS).warnings == ()


def test_contents_that_can_move_the_time_get_a_warning_and_a_range_that_reaches_that_far():
    assumed = launch("if_negative", FLOATS, FLOATS, 500)
    given = launch("if_negative", f"{FLOATS}:random(-1,1)", FLOATS, 500)
    assert "in, whose contents were not given" in assumed.warnings[0]
    assert given.warnings == ()
    assert 5 * assumed.time_us < 0.95 * given.time_us < assumed.time_range_us[1]


@pytest.mark.parametrize(("name", "warnings"), [("scaled", 0), ("stepped", 1)])
def test_constants_that_were_not_given_get_a_warning_only_if_they_steer(name, warnings):
    assert len(launch(name, FLOATS).warnings) == warnings


def test_the_range_is_wider_the_less_is_known_of_the_gpu():
    gpus = H100, override(H100, {"sms": 100}), load_gpu("rtx4090")
    validated, changed, unmeasured = (width(launch("scaled", FLOATS, gpu=gpu)) for gpu in gpus)
    assert validated < changed < unmeasured
