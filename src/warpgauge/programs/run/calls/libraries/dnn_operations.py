"""What each operation in a graph of cuDNN's reads and writes, and its results."""

from __future__ import annotations

import graphlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from warpgauge.programs.run.calls.libraries.convolutions import Geometry, convolve, data_gradient, filter_gradient
from warpgauge.programs.run.calls.libraries.dnn_descriptors import Attribute, Descriptor, Kind
from warpgauge.programs.run.calls.table import NotCovered
from warpgauge.programs.run.contents import Abandoned

ADD, GEN_INDEX = 0, 501
_RELU = 100
_BERNOULLI = 0
_RELU_DEFAULTS = {3: 0, 5: 0}  # its lower clip, and the slope below that
_RELU_UPPER_CLIP = 4
_FLIPS_FILTER = 0  # CUDNN_CONVOLUTION, as against the cross-correlation that networks use
# The attributes that hold an operation's inputs, and those that hold its outputs.
_TENSORS: dict[int, tuple[dict[str, int], dict[str, int]]] = {
    Kind.CONVOLUTION_FORWARD: ({"w": 703, "x": 704}, {"y": 705}),
    Kind.CONVOLUTION_DATA: ({"w": 709, "y": 711}, {"x": 710}),
    Kind.CONVOLUTION_FILTER: ({"x": 716, "y": 717}, {"w": 715}),
    Kind.POINTWISE: ({"x": 751, "b": 752, "t": 758}, {"y": 753}),
    Kind.MATMUL: ({"a": 1520, "b": 1521}, {"c": 1522}),
    Kind.REDUCTION: ({"x": 1610}, {"y": 1611}),
    Kind.RESHAPE: ({"x": 2200}, {"y": 2201}),
    Kind.RNG: ({"seed": 2311, "offset": 2313}, {"y": 2310}),
    Kind.ATTENTION: ({"q": 2800, "k": 2801, "v": 2802, "scale": 2805}, {"o": 2803, "statistics": 2804}),
    Kind.BAND_MASK: ({"x": 3000, "b": 3005}, {"y": 3006}),
    Kind.SOFTMAX: ({"x": 3100}, {"y": 3101, "statistics": 3102}),
}
_SETTINGS = {
    702,
    708,
    714,
    750,
    1523,
    1612,
    2312,
    2811,
    2814,
}  # the attributes that hold other descriptors than tensors
# A convolution's alpha. Its beta and its geometry are the next two attributes.
_ALPHAS: dict[int, int] = {Kind.CONVOLUTION_FORWARD: 700, Kind.CONVOLUTION_DATA: 706, Kind.CONVOLUTION_FILTER: 712}
_POINTWISE: dict[int, Callable[..., Any]] = {
    ADD: np.add, 1: np.multiply, 2: np.minimum, 3: np.maximum, 4: np.sqrt, 6: np.divide, 8: np.power, 9: np.subtract,
    10: np.abs, 13: np.exp, 15: np.log, 16: np.negative, 21: np.asarray, 22: np.reciprocal, 101: np.tanh,
    300: np.equal, 301: np.not_equal, 302: np.greater, 303: np.greater_equal, 304: np.less, 305: np.less_equal,
    400: np.logical_and, 401: np.logical_or, 402: np.logical_not, 601: lambda x, b, t: np.where(t, x, b),
}  # fmt: skip
_REDUCTIONS: dict[int, Callable[..., np.ndarray]] = {0: np.sum, 1: np.prod, 2: np.min, 3: np.max, 5: np.mean}


class Operation(NamedTuple):
    descriptor: Descriptor
    inputs: dict[str, Descriptor]
    outputs: dict[str, Descriptor]

    @property
    def pointwise_mode(self) -> int | None:
        settings = self.descriptor.get(Attribute.POINTWISE_DESCRIPTOR)
        return settings[Attribute.POINTWISE_MODE] if settings else None

    @property
    def convolution(self) -> Descriptor:
        return self.descriptor[_ALPHAS[self.descriptor.kind] + 2]

    @property
    def beta(self) -> float:
        return self.descriptor.get(_ALPHAS[self.descriptor.kind] + 1, 0)


def operations_in(graph: Descriptor) -> list[Operation]:
    operations = map(_operation, graph.attributes[Attribute.GRAPH_OPERATIONS])
    return [part for x in operations for part in (_spelled_out(x) if x.descriptor.kind == Kind.ATTENTION else [x])]


def _spelled_out(attention: Operation) -> list[Operation]:
    """Its own operation then gives only the scores. A subgraph may change those, as by a mask, before the softmax."""
    descriptor, inputs, outputs = attention
    shape = (*inputs["q"].shape[:-1], inputs["k"].shape[-2])

    def between(uid: int) -> Descriptor:
        attributes = {Attribute.UNIQUE_ID: (uid,), Attribute.IS_VIRTUAL: (True,), Attribute.DIMENSIONS: shape}
        return Descriptor(Kind.TENSOR, dict(attributes.items()))

    scores, changed = (between(descriptor.get(x, -1)) for x in (Attribute.SUBGRAPH_INPUT, Attribute.SUBGRAPH_OUTPUT))
    subgraph, softmax = descriptor.get(Attribute.SUBGRAPH), descriptor.get(Attribute.ATTENTION_SOFTMAX)
    given = _operation(softmax).outputs if softmax else outputs
    results = {"y": between(-2)} | {name: x for name, x in given.items() if name == "statistics"}
    return [
        Operation(descriptor, {name: x for name, x in inputs.items() if name != "v"}, {"scores": scores}),
        *(operations_in(subgraph) if subgraph else ()),
        Operation(Descriptor(Kind.SOFTMAX), {"x": changed}, results),
        Operation(Descriptor(Kind.MATMUL), {"a": results["y"], "b": inputs["v"]}, {"c": outputs["o"]}),
    ]


def _operation(descriptor: Descriptor) -> Operation:
    """It is not covered if it has a descriptor that is not known here, such as the lengths of sequences."""
    if descriptor.kind not in _TENSORS or descriptor.get(Attribute.RESHAPE_MODE):
        raise NotCovered
    held = {key: x[0] for key, x in descriptor.attributes.items() if x and isinstance(x[0], Descriptor)}
    inputs, outputs = (
        {name: held.pop(key) for name, key in x.items() if key in held} for x in _TENSORS[descriptor.kind]
    )
    if held.keys() - _SETTINGS or any(x.get(Attribute.RAGGED_OFFSETS) for x in (inputs | outputs).values()):
        raise NotCovered
    return Operation(descriptor, inputs, outputs)


def evaluate(operations: Sequence[Operation], values: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """Adds each result to `values`, which has the inputs, by the tensors' unique IDs."""
    makers = {x.uid: index for index, each in enumerate(operations) for x in each.outputs.values()}
    needs = {i: [makers[x.uid] for x in each.inputs.values() if x.uid in makers] for i, each in enumerate(operations)}
    for operation in map(operations.__getitem__, graphlib.TopologicalSorter(needs).static_order()):
        results = _results(operation, {name: values[x.uid] for name, x in operation.inputs.items()})
        for tensor, result in zip(operation.outputs.values(), results, strict=False):
            if operation.descriptor.kind in _ALPHAS and operation.beta:
                result += operation.beta * values.get(tensor.uid, 0)
            values[tensor.uid] = result
    return values


def _results(operation: Operation, inputs: Mapping[str, np.ndarray]) -> Sequence[np.ndarray]:
    target = next(iter(operation.outputs.values()))
    match operation.descriptor.kind:
        case Kind.POINTWISE:
            return [_pointwise(operation, inputs)]
        case Kind.MATMUL:
            return [_product(inputs["a"], inputs["b"])]
        case Kind.REDUCTION:
            return [_reduced(inputs["x"], target.shape, operation.descriptor[Attribute.REDUCTION_DESCRIPTOR])]
        case Kind.RESHAPE:
            return [_reshaped(inputs["x"], operation.inputs["x"], target)]
        case Kind.ATTENTION:
            return [_product(inputs["q"], inputs["k"].mT) * inputs.get("scale", 1)]
        case Kind.BAND_MASK:
            is_kept = _POINTWISE[operation.descriptor[Attribute.MASK_COMPARISON]]  # of the row and the column
            return [np.where(is_kept(*np.indices(target.shape[-2:], sparse=True)), inputs["x"], inputs["b"])]
        case Kind.SOFTMAX:
            return _softmax(inputs["x"])
        case Kind.RNG:
            return [_dropout_mask(operation.descriptor, inputs, target.shape)]
    return [_convolved(operation, inputs, target.shape)]


def _pointwise(operation: Operation, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
    descriptor, mode = operation.descriptor, operation.pointwise_mode
    settings = descriptor[Attribute.POINTWISE_DESCRIPTOR]
    alphas = descriptor.get(Attribute.POINTWISE_ALPHA_1, 1), descriptor.get(Attribute.POINTWISE_ALPHA_2, 1), 1
    x, *others = (value if alpha == 1 else alpha * value for value, alpha in zip(inputs.values(), alphas, strict=False))
    if mode == GEN_INDEX:
        indices = np.indices(operation.inputs["x"].shape, np.float32, sparse=True)
        return indices[settings[Attribute.POINTWISE_AXIS]]
    if mode == _RELU and all(settings.get(key, value) == value for key, value in _RELU_DEFAULTS.items()):
        return np.clip(x, 0, settings.get(_RELU_UPPER_CLIP, np.inf))
    if mode not in _POINTWISE:
        raise Abandoned(f"Its pointwise mode {mode} is not covered.", 0)
    return _POINTWISE[mode](x, *others)


def _product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Neighbouring heads of `a` may share one of `b`."""
    return a @ (b.repeat(a.shape[1] // b.shape[1], axis=1) if 1 < b.shape[1] < a.shape[1] else b)


def _reduced(x: np.ndarray, shape: Sequence[int], settings: Descriptor) -> np.ndarray:
    if (operator := settings[Attribute.REDUCTION_OPERATOR]) not in _REDUCTIONS:
        raise Abandoned(f"Its reduction {operator} is not covered.", 0)
    in_groups = x.reshape([size for old, new in zip(x.shape, shape, strict=True) for size in (new, old // new)])
    return _REDUCTIONS[operator](in_groups, axis=tuple(range(1, in_groups.ndim, 2)))


def _reshaped(x: np.ndarray, source: Descriptor, target: Descriptor) -> np.ndarray:
    """It reads the same memory by other strides, and so can transpose."""
    old_order, new_order = (np.argsort(np.negative(each.strides), kind="stable") for each in (source, target))
    in_memory = np.broadcast_to(x, source.shape).transpose(old_order)
    return in_memory.reshape(np.take(target.shape, new_order)).transpose(np.argsort(new_order))


def _dropout_mask(descriptor: Descriptor, inputs: Mapping[str, np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """It is not a GPU's, but follows from the seed and the offset, so that the backward pass gets the same."""
    settings = descriptor[Attribute.RNG_DESCRIPTOR]
    if settings[Attribute.RNG_DISTRIBUTION] != _BERNOULLI or "seed" not in inputs:
        raise Abandoned("Its random numbers are not covered.", 0)
    random = np.random.default_rng([int(x.item()) % 2**64 for x in inputs.values()])
    return (random.random(shape, np.float32) < settings[Attribute.RNG_PROBABILITY]).astype(np.float32)


def _softmax(scores: np.ndarray) -> list[np.ndarray]:
    """With the logarithms of the rows' sums, for the backward pass. A row that is all masked gives zeros."""
    highest = np.nan_to_num(scores.max(-1, keepdims=True))
    weights = np.exp(scores - highest)
    total = weights.sum(-1, keepdims=True)
    return [weights / np.where(total, total, 1), highest + np.log(total)]


def _convolved(operation: Operation, inputs: Mapping[str, np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    settings, kind = operation.convolution, operation.descriptor.kind
    names = Attribute.FILTER_STRIDES, Attribute.DILATIONS, Attribute.PRE_PADDINGS, Attribute.POST_PADDINGS
    geometry = Geometry(*(settings.attributes[x] for x in names))
    flipped = tuple(range(2, len(shape))) if settings[Attribute.CONVOLUTION_MODE] == _FLIPS_FILTER else ()
    if kind == Kind.CONVOLUTION_FORWARD:
        result = convolve(inputs["x"], np.flip(inputs["w"], flipped), shape, geometry)
    elif kind == Kind.CONVOLUTION_DATA:
        result = data_gradient(inputs["y"], np.flip(inputs["w"], flipped), shape, geometry)
    else:
        result = np.flip(filter_gradient(inputs["x"], inputs["y"], shape, geometry), flipped)
    return operation.descriptor.get(_ALPHAS[kind], 1) * result
