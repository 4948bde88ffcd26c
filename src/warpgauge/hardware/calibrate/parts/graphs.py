"""What a kernel costs in a graph, where it is set up while the one before it still runs."""

from pathlib import Path

import numpy as np

from warpgauge.hardware.calibrate.kernels import load_kernels
from warpgauge.hardware.calibrate.part import Known, Part, Result, Samples
from warpgauge.hardware.device.card import Card
from warpgauge.hardware.device.facts import Facts

_ROUNDS = 15
_KERNELS = (100, 300)  # in each of two graphs, whose difference leaves out the graph's own start


def collect(card: Card) -> Samples:
    from warpgauge.hardware.device.calls import submit
    from warpgauge.hardware.device.streams import Graph, Stream

    empty = load_kernels(card, str(Path(__file__).with_name("dispatch.py"))).function("empty")

    def graph_us(kernels: int) -> float:
        with Stream() as stream, Graph(stream, [empty.prepared(1, 32, stream=int(stream.handle))] * kernels) as graph:
            return float(np.median([card.elapsed_us(lambda: submit([graph.launch])) for _ in range(_ROUNDS)]))

    return {"graphs": [[kernels, round(graph_us(kernels), 2)] for kernels in _KERNELS]}


def fit(samples: Samples, facts: Facts, known: Known) -> Result:
    (few, short_us), (many, long_us) = samples["graphs"]
    return Result({"dispatch.queued_floor_us": round((long_us - short_us) / (many - few), 2)})


# Early, because once CUPTI times kernels it holds each one back until the last has ended.
PART = Part("graphs", "Kernels in a graph", collect, fit, order=-1)
