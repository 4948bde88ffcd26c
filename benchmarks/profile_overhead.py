"""Times PyTorch steps with and without profilers. It needs a GPU, PyTorch and torchvision, and can use py-spy.

Each tool has several processes, since two processes of one program differ by a few percent. They take turns on the same
two cores, and each turn is compared with the unprofiled ones of its round. "reported" is the step without the cost that
warpgauge's report takes out.
"""

import argparse
import contextlib
import functools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

STEPS = {"matmul": 30, "resnet": 25, "small resnet": 25}
OTHER_TOOLS = ["torch.profiler", "py-spy --native"]


class Turn(NamedTuple):
    start_ns: int
    end_ns: int


def matmul(torch):
    a, b = torch.randn(2, 8192, 8192, device="cuda", dtype=torch.bfloat16)
    return lambda: a @ b


def resnet(torch, side):
    import torchvision

    model = torchvision.models.resnet18().cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    images, labels = torch.randn(32, 3, side, side, device="cuda"), torch.randint(1000, (32,), device="cuda")

    def step():
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()

    return step


def serve(tool):
    import torch

    # With small images, launching limits the step on any host.
    steps = {"matmul": matmul(torch), "resnet": resnet(torch, 224), "small resnet": resnet(torch, 32)}
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-2:])  # for this thread, and that of backward passes
    profiler = functools.partial(torch.profiler.profile, with_stack=True)
    while (workload := sys.stdin.readline().strip()) in steps:
        with profiler() if tool == "torch.profiler" else contextlib.nullcontext():
            steps[workload]()
            torch.cuda.synchronize()
            start_ns = time.time_ns()
            for _ in range(STEPS[workload]):
                steps[workload]()
            torch.cuda.synchronize()
            end_ns = time.time_ns()
        print("turn", start_ns, end_ns, flush=True)


def start(tool, output):
    prefixes = {
        "warpgauge": [sys.executable, "-m", "warpgauge", "profile", "-o", output, "--"],
        "py-spy --native": ["py-spy", "record", "--native", "-o", output, "--"],
    }
    command = [*prefixes.get(tool, []), sys.executable, __file__, "--serve", tool]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def run_together(processes, workload):
    for process in processes:
        print(workload, file=process.stdin, flush=True)
    lines = [next(line for line in x.stdout if line.startswith("turn ")) for x in processes]
    return [Turn(*map(int, line.split()[1:])) for line in lines]


def take_turns(outputs, number):
    """For each workload, tool and output, the times of its turns."""
    turns = defaultdict(list)
    with contextlib.ExitStack() as stack:
        processes = {(tool, x): stack.enter_context(start(tool, x)) for x, tool in outputs.items()}
        for workload in STEPS:
            order = [x for x in processes if workload != "matmul" or x[0] in ("none", "warpgauge")]
            run_together([processes[key] for key in order], workload)  # warms up
            for turn in range(number):
                for key in order[:: 1 if turn % 2 else -1]:
                    turns[workload, *key] += run_together([processes[key]], workload)
        for process in processes.values():
            process.stdin.close()
    return turns


def splits_of(profile, turns):
    from warpgauge.programs.profile.analysis import analyse
    from warpgauge.programs.profile.cutting import cut
    from warpgauge.programs.profile.recording import open_recording

    recording = open_recording(profile)
    return [split for turn in turns for split in analyse(cut(recording, *turn)).splits.values()]


def measure(tools, copies, number):
    """For each workload, tool and figure: the seconds of a step, with a row for each process and a column a turn."""
    times = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder:
        outputs = {Path(folder, str(index)): tool for index, tool in enumerate(tools * copies)}
        for (workload, tool, output), turns in take_turns(outputs, number).items():
            figures = {"step": [(x.end_ns - x.start_ns) / 1e9 for x in turns]}
            if tool == "warpgauge":
                splits = splits_of(output, turns)
                figures["reported"] = [x.wall_s for x in splits]
                figures["GPU busy"] = [x.wall_s - x.gpu_idle_s for x in splits]
            for name, seconds in figures.items():
                times[workload, tool][name].append(np.array(seconds) / STEPS[workload])
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=3, help="processes for each tool")
    parser.add_argument("--turns", type=int, default=8)
    parser.add_argument("--beside", nargs="*", default=OTHER_TOOLS, choices=OTHER_TOOLS, metavar="TOOL")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.serve)
    beside = [x for x in options.beside if not x.startswith("py-spy") or shutil.which("py-spy")]
    times = measure(["none", "warpgauge", *beside], options.starts, options.turns)
    for (workload, tool), figures in times.items():
        for name, seconds in figures.items():
            line = f"{workload:12} {tool:16} {name:8} {np.median(seconds) * 1e3:6.3f} ms"
            extras = np.array(seconds) / np.median(times[workload, "none"]["step"], axis=0) - 1
            low, median, high = np.quantile(extras, (0.25, 0.5, 0.75))
            print(line if name == "GPU busy" else f"{line} {median:+7.1%}, quartiles {low:+.1%} to {high:+.1%}")


if __name__ == "__main__":
    main()
