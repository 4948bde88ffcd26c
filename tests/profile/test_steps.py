"""The steady state, parts of a run, and the cost of tracing, on made-up runs."""

import dataclasses

import numpy as np
import pytest
from made_up_profile import MadeUp

from warpgauge.programs.profile.changes import changes_of
from warpgauge.programs.profile.own_cost import TRACING_SHARE

LAUNCH_MS, KERNEL_MS = 0.1, 0.02


class Job:
    """Imports for a second. It then launches a kernel of 20 us every 100 us."""

    def __init__(self, end=4000):
        self.app, self.now = MadeUp(end).does(0, 1000, "main>load"), 1000.0

    def launch(self, *names, path="main>step"):
        start = self.now
        for name in names:
            self.app.launches(self.now, self.now + KERNEL_MS, path, name)
            self.now += LAUNCH_MS
        self.app.does(start, self.now, path)
        return self

    def wait(self):
        self.app.calls(self.now - 0.01, self.now - 0.01, "main>step", "cuStreamSynchronize")
        return self

    def pause(self, time, path):
        self.app.does(self.now, self.now + time, path)
        self.now += time
        return self

    def exit(self):
        return self.app.does(self.now, self.app.end, "main>save")


def token(layers):
    return ["embed", *["norm", "attend", "product", "norm", "product"] * layers, "head"]


def test_the_verdict_is_for_the_steps_after_they_have_warmed_up(report):
    job = Job()
    for step in range(100):
        job.launch(*token(4)).pause(200 if step < 3 else 0, "main>compile")
    result = report(app := job.exit(), whole=False)
    steady = result.steady
    assert (steady.steps, steady.launches, steady.step_s) == (96, 22, pytest.approx(22 * LAUNCH_MS / 1e3))
    assert steady.start_s == pytest.approx(1.6066, abs=0.003)
    assert [x.rule for x in result.findings] == ["tiny_launches"]
    assert result.verdict.split.gpu_idle_s / result.judged_s == pytest.approx(1 - KERNEL_MS / LAUNCH_MS)
    assert [x.function for x in steady.outside[:3]] == ["save", "load", "compile"]
    assert (result.wall_s, sum(x.count for x in result.kernels)) == (4, 2200)
    assert report(app).findings[0].culprits[0].function == "save"


@pytest.mark.parametrize("seed", range(6))
def test_a_token_is_told_from_its_layers_and_from_a_request(report, seed):
    random, job = np.random.default_rng(seed), Job()
    layers = int(random.choice([2, 8, 40]))
    for _ in range(5):
        job.launch("mask", "copy")
        for _ in range(random.integers(8, 14)):
            job.launch(*token(layers), *["split"] * random.integers(2)).wait()
    assert report(job.exit(), whole=False).steady.launches in (5 * layers + 2, 5 * layers + 3)


def test_a_kernel_that_comes_twice_does_not_double_the_steps(report):
    job = Job()
    for _ in range(50):
        job.launch("fill", "fill", *["product"] * 30).wait()
    steady = report(job.exit(), whole=False).steady
    assert steady.steps * steady.launches * LAUNCH_MS == pytest.approx((steady.end_s - steady.start_s) * 1e3, rel=0.07)


def test_an_autotuners_trials_are_start_up(report):
    job, kernels = Job(), [f"fused{x}" for x in range(30)]
    for name in kernels:
        job.launch(*["flush", name] * 200, path="main>tune")
    tuned_s = job.now / 1e3
    for _ in range(8):
        job.launch(*kernels, "optimizer")
    steady = report(job.exit(), whole=False).steady
    assert (steady.launches, steady.steps) == (31, 7) and steady.start_s >= tuned_s - 1e-3


def test_a_pause_that_comes_back_stays_in_the_steps(report):
    job = Job()
    for step in range(100):
        job.launch(*token(2)).pause(150 * (step % 10 == 9), "main>checkpoint")
    assert report(job.exit(), whole=False).findings[0].culprits[0].function == "checkpoint"


@pytest.mark.parametrize("is_first", [True, False])
def test_a_small_loop_does_not_hide_the_main_work(report, is_first):
    job = Job().pause(0 if is_first else 1000, "main>wait").launch(*["fill"] * 20)
    job.app.launches(*(2000, 3000) if is_first else (1000, 2000), "main>solve", "solve")
    assert report(job.exit(), whole=False).steady is None


def test_steps_are_compared_in_equal_numbers(report):
    runs = [report(Job().launch(*token(2) * steps).exit(), whole=False) for steps in (400, 800)]
    changes = changes_of(*runs)
    totals = {x.name: x.after_s / x.before_s for x in changes.totals if x.before_s}
    assert (totals["step"], totals["gpu_idle"]) == pytest.approx((1, 1), rel=1e-3) and not changes.findings


@pytest.mark.parametrize("seed", range(5))
def test_the_parts_of_a_run_add_up_to_it(report, seed):
    job = Job(1500).launch(*token(4) * 20).pause(100, "main>prepare")
    job.app.runs(1200, 1400, job.app.calls(1199, 1199, "main>solve", "cuLaunchKernel"))
    job.app.calls(1200, 1400, "main>solve", "cuCtxSynchronize")
    job.app.does(0, 1500, "pool>sleep", thread=1, blocked=True)
    app = job.exit().used(np.arange(0, 1501, 100), np.arange(0, 1501, 100) / 2, np.arange(0, 1501, 100) / 4)
    edges = [0, *np.sort(np.random.default_rng(seed).uniform(0.9, 1.5, 3)), 9]
    parts = [report(app, between=(edges[i], edges[i + 1])) for i in range(4)]
    whole = report(app)
    for figures in (lambda x: x.totals, lambda x: x.verdict.split):
        sums = np.sum([dataclasses.astuple(figures(x)) for x in parts], axis=0)
        assert sums == pytest.approx(dataclasses.astuple(figures(whole)), abs=0.003)
    assert sum(x.wall_s for x in parts) == pytest.approx(1.5)


@pytest.mark.parametrize(("kernel_ms", "added_ms"), [(0.005, 0.01 * TRACING_SHARE), (0.049, 0.001), (0.05, 0)])
def test_tracing_is_taken_out_of_the_idleness_that_it_causes(report, kernel_ms, added_ms):
    app, starts = MadeUp(500).does(0, 500, "main>step"), np.arange(0, 499.9, 0.05)
    app.runs(starts + 0.01, starts + 0.01 + kernel_ms, app.calls(starts, starts + 0.01, "main>step", "cuLaunchKernel"))
    result = report(app, whole=False)
    assert result.steady.step_s * 1e3 == pytest.approx(0.05 - added_ms, rel=1e-3)
    assert result.verdict.split.gpu_idle_s / result.steady.steps * 1e3 == pytest.approx(
        0.05 - kernel_ms - added_ms, abs=1e-5
    )


def queue_of(host_ms, kernel_ms):
    """When each launch returns, and when its kernel ends. The host waits for every 50th kernel."""
    returns, ends, host, gpu = [], [], 0, 0
    for number, (work, kernel) in enumerate(zip(host_ms, kernel_ms, strict=True)):
        host = (host if number % 50 else gpu) + work
        gpu = max(host, gpu) + kernel
        returns.append(host)
        ends.append(gpu)
    return np.array(returns), np.array(ends)


@pytest.mark.parametrize("seed", range(5))
def test_without_the_cost_of_tracing_a_run_lasts_as_long_as_an_untraced_one(report, seed):
    random = np.random.default_rng(seed)
    host_ms, kernel_ms = 0.011 + random.exponential(0.009, 2000), random.exponential(0.018, 2000)
    returns, ends = queue_of(host_ms + 0.01 * TRACING_SHARE, kernel_ms)
    app = MadeUp(ends[-1]).does(0, ends[-1], "main>step")
    app.runs(ends - kernel_ms, ends, app.calls(returns - 0.01, returns, "main>step", "cuLaunchKernel"))
    app.calls(returns[49::50], ends[49::50], "main>step", "cuCtxSynchronize")
    assert report(app).verdict.split.wall_s * 1e3 == pytest.approx(queue_of(host_ms, kernel_ms)[1][-1], rel=0.01)


def test_one_long_pause_is_no_warming_up(report):
    job = Job()
    for step in range(300):
        job.launch(*token(2)).pause(1000 * (step == 100), "main>checkpoint")
    result = report(job.exit(), whole=False)
    assert (result.steady.steps, result.findings[0].culprits[0].function) == (299, "checkpoint")


@pytest.mark.parametrize("is_first", [True, False])
def test_another_long_loop_is_judged_with_the_steps(report, is_first):
    job = Job().launch(*token(4) * 200 * (not is_first))
    for _ in range(50):
        job.pause(30, "main>decode").launch("resize", "convolve", "pool", path="main>evaluate").wait()
    result = report(job.launch(*token(4) * 200 * is_first).exit(), whole=False)
    assert result.steady.step_s == pytest.approx(22 * LAUNCH_MS / 1e3)
    assert [x.rule for x in result.findings] == ["host_code", "tiny_launches"]
    assert (result.findings[0].culprits[0].function, result.findings[0].time_s) == (
        "decode",
        pytest.approx(1.5, rel=0.05),
    )


@pytest.mark.parametrize("steps", [1, 2, 3])
def test_the_layers_of_too_few_steps_are_no_steps(report, steps):
    job = Job()
    for _ in range(steps):
        job.pause(500, "main>load_batch").launch(*token(32), *["gradient", "sum"] * 64, "optimizer").wait()
    assert report(job.exit(), whole=False).steady is None


@pytest.mark.parametrize("gpus", [1, 4])
def test_threads_that_feed_other_gpus_change_neither_the_step_nor_the_cost_of_tracing(report, gpus):
    app = MadeUp(400, gpus=tuple(f"gpu{x}" for x in range(gpus)))
    for gpu in range(gpus):
        starts = np.arange(0.01, 399, 0.02) + gpu * 0.0003
        calls = app.does(0, 400, "main>feed", gpu).calls(starts, starts + 0.01, "main>feed", "cuLaunchKernel", gpu)
        app.runs(starts + 0.01, starts + 0.015, calls, device=gpu)
    assert report(app, whole=False).steady.step_s * 1e3 == pytest.approx(0.02 - 0.01 * TRACING_SHARE, rel=1e-3)


def test_a_part_lists_only_its_own_kernels(report):
    app = Job().launch("early").pause(100, "main>prepare").launch("late").exit()
    assert [x.name for x in report(app, between=(1.05, 2)).kernels] == ["late"]
