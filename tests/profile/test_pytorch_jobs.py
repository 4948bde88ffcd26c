"""The PyTorch scripts of examples/profile, as an H200 ran them. Each printed the time of its steps.

To keep the archive small, `generate` is cut off half way, and `compiled` lacks its compiler's processes.
"""

import functools
import tarfile
from pathlib import Path

import pytest

import warpgauge
from warpgauge.report.profile import print_profile


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    with tarfile.open(Path(__file__).with_name("pytorch-h200.tar.xz")) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("h200"), filter="data")

    @functools.cache
    def read(name, between=None):
        last_line = (folder / f"{name}.log").read_text().splitlines()[-1]
        return warpgauge.read_profile(folder / name, between), float(last_line.split()[0]) / 1e3

    return read


@pytest.mark.parametrize(
    ("name", "rule", "function"),
    [
        ("generate", "tiny_launches", "<module>"),
        ("compiled", "pageable_copies", "batches"),
        ("train", "host_code", "Images.__getitem__"),
    ],
)
def test_the_step_is_the_scripts_own_and_its_cause_comes_first(recorded, name, rule, function):
    result, step_s = recorded(name)
    steady, first = result.steady, result.findings[0]
    assert (steady.end_s - steady.start_s) / steady.steps == pytest.approx(step_s, rel=0.06)
    assert (first.rule, first.culprits[0].function) == (rule, function)
    assert first.time_s > 0.6 * result.judged_s


def test_a_launch_from_python_costs_more_to_trace_than_a_bare_one(recorded):
    result, _ = recorded("generate")
    launch_us = result.verdict.split.tracing_s / result.steady.steps / result.steady.launches * 1e6
    assert 2.5 < launch_us < 4  # alternating runs on the fastest host showed 3.1


def test_an_installed_model_is_named_with_its_modules(recorded, capsys):
    result, _ = recorded("generate")
    culprit = result.findings[0].culprits[0]
    assert (culprit.within, culprit.model.function) == ("GenerationMixin.generate", "LlamaForCausalLM.forward")
    assert [x.function for x in culprit.modules[:2]] == ["LlamaAttention.forward", "LlamaRMSNorm.forward"]
    assert result.steady.outside[0].within == "[import]"
    print_profile(result, 0.5, None)
    summary = " ".join(capsys.readouterr().out.partition("Top-down")[0].split())
    assert "LlamaForCausalLM.forward (modeling_llama.py)" in summary and "decorate_context" not in summary


def test_the_first_request_is_slow_since_cudnn_plans_for_each_length(recorded):
    first = recorded("generate", (10.5, 12.3))[0].findings[0]
    assert (first.rule, first.culprits[0].modules[0].function) == ("library_planning", "LlamaAttention.forward")
    assert first.time_s > 1.8 * 0.7


def test_code_that_torch_compile_wrote_is_not_the_users(recorded):
    culprits = {x.culprit.function for x in recorded("compiled")[0].kernels if x.count >= 300}
    assert culprits == {"train", "[PyTorch's backward pass]"}


def test_the_thread_of_backward_passes_is_not_blamed_while_it_sleeps(recorded):
    outside = recorded("train")[0].steady.outside  # whose exit waits ten seconds for the workers
    assert outside[0].time_s > 9 and "[PyTorch's backward pass]" not in [x.function for x in outside[:3]]
