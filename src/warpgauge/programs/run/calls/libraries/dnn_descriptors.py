"""The descriptors of cuDNN's backend API, with the numbers that cudnn_graph.h gives their kinds and attributes."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from warpgauge.programs.run.calls.libraries.dnn import data_type
from warpgauge.programs.run.calls.libraries.operands import Operand


class Kind(IntEnum):
    ENGINE = 2
    ENGINE_CONFIGURATION = 3
    CONVOLUTION_FORWARD = 10
    CONVOLUTION_FILTER = 11
    CONVOLUTION_DATA = 12
    POINTWISE = 13
    TENSOR = 17
    MATMUL = 19
    REDUCTION = 22
    RESHAPE = 31
    RNG = 33
    ATTENTION = 41
    BAND_MASK = 44
    SOFTMAX = 45


class Attribute(IntEnum):
    POINTWISE_MODE = 0
    POINTWISE_AXIS = 9
    CONVOLUTION_MODE = 101
    DILATIONS = 102
    FILTER_STRIDES = 103
    POST_PADDINGS = 104
    PRE_PADDINGS = 105
    HEURISTIC_GRAPH = 201
    HEURISTIC_RESULTS = 202
    CONFIGURATION_ENGINE = 300
    CONFIGURATION_WORKSPACE = 303
    CONFIGURATION_SHARED_MEMORY = 304
    PLAN_CONFIGURATION = 401
    PLAN_WORKSPACE = 402
    POINTWISE_DESCRIPTOR = 750
    POINTWISE_ALPHA_1 = 754
    POINTWISE_ALPHA_2 = 755
    GRAPH_OPERATIONS = 801
    GRAPH_ENGINE_COUNT = 802
    DATA_TYPE = 901
    DIMENSIONS = 902
    STRIDES = 903
    UNIQUE_ID = 906
    IS_VIRTUAL = 907
    IS_BY_VALUE = 908
    RAGGED_OFFSETS = 913
    PACK_IDS = 1000
    PACK_POINTERS = 1001
    ENGINE_GRAPH = 1300
    ENGINE_INDEX = 1301
    ENGINE_NUMERICAL_NOTES = 1303
    REDUCTION_OPERATOR = 1600
    REDUCTION_DESCRIPTOR = 1612
    RESHAPE_MODE = 2202
    RNG_DISTRIBUTION = 2300
    RNG_PROBABILITY = 2305
    RNG_DESCRIPTOR = 2312
    SUBGRAPH = 2811
    SUBGRAPH_INPUT = 2812
    SUBGRAPH_OUTPUT = 2813
    ATTENTION_SOFTMAX = 2814
    MASK_COMPARISON = 3007


@dataclass(eq=False)
class Descriptor:
    kind: int
    attributes: dict[int, tuple[Any, ...]] = field(default_factory=dict)  # numbers or other descriptors

    def __getitem__(self, attribute: int) -> Any:
        return self.attributes[attribute][0]

    def get(self, attribute: int, default: Any = None) -> Any:
        return (self.attributes.get(attribute) or [default])[0]

    @property
    def uid(self) -> int:
        return self[Attribute.UNIQUE_ID]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.attributes[Attribute.DIMENSIONS]

    @property
    def strides(self) -> tuple[int, ...]:
        return self.attributes[Attribute.STRIDES]

    @property
    def is_in_memory(self) -> bool:
        """Whether it is a tensor on the device, and not one between two operations or a number on the host."""
        return not self.get(Attribute.IS_VIRTUAL) and not self.get(Attribute.IS_BY_VALUE)

    def at(self, address: int) -> Operand:
        return Operand(address, data_type(self[Attribute.DATA_TYPE]), self.shape, self.strides)
