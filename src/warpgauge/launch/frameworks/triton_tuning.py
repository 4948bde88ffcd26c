"""Settles what `triton.autotune` and `triton.heuristics` leave open, so that a kernel can be compiled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from triton import Config
from triton.runtime import Autotuner, Heuristics, JITFunction

from warpgauge.base.errors import InputError
from warpgauge.gpu.occupancy import limits_of
from warpgauge.launch.frameworks.tensors import Tensors
from warpgauge.launch.frameworks.triton_kernels import Uncompilable, launch_of
from warpgauge.launch.spec import LaunchSpec, make_spec

Keywords = dict[str, Any]  # of `predict`


class Ranking(NamedTuple):
    timed: list[Config]  # fastest first
    times_us: dict[Config, float]
    unknown: dict[Config, str]  # that may run, with why they have no prediction
    invalid: dict[Config, str]  # that Triton or the GPU would refuse


@dataclass(frozen=True)
class Lowering:
    arch: str
    tensors: Tensors
    predicted_us: Callable[[LaunchSpec], float]  # to choose among an autotuner's configurations

    def lowered(self, given: Keywords, meta: Mapping[str, Any]) -> tuple[Keywords, tuple[str, ...]]:
        """The keywords that launch the cubin of the kernel in `given["file"]`, and warnings."""
        kernel = given["file"]
        if not isinstance(kernel, Autotuner | Heuristics | JITFunction):
            raise InputError(f"Triton's {type(kernel).__name__} cannot be compiled. Give a function under @triton.jit.")
        if given.get("grid") is None:
            raise InputError("A Triton kernel needs its grid: a tuple, or the function that you would put in brackets.")
        named = _named(kernel, given.get("args") or (), meta)
        warnings: tuple[str, ...] = ()
        while not isinstance(kernel, JITFunction):
            if isinstance(kernel, Heuristics):
                for name, heuristic in kernel.values.items():
                    named[name] = heuristic(dict(named))
            elif any(name not in named for config in kernel.configs for name in config.kwargs):
                config, warnings = self._fastest(kernel, given, named)
                named = config.all_kwargs() | named
            kernel = kernel.fn
        return given | launch_of(kernel, named, given["grid"], self.arch, self.tensors), warnings

    def ranked(self, tuner: Autotuner, configs: Sequence[Config], given: Keywords, named: Mapping[str, Any]) -> Ranking:
        """Compiles and predicts each configuration, with the arguments in `named`."""
        found = Ranking([], {}, {}, {})
        times_us = found.times_us
        limits = limits_of(self.arch)
        most_bytes = limits.shared_bytes_per_sm - limits.reserved_shared_bytes
        for config in configs:
            try:
                keywords, _ = self.lowered(given | {"file": tuner.fn, "args": config.all_kwargs() | dict(named)}, {})
                spec = make_spec(keywords)
                if (needed := keywords["shared"]) > most_bytes:
                    raise Uncompilable(f"It needs {needed:,} bytes of shared memory, and a block has {most_bytes:,}.")
                times_us[config] = self.predicted_us(spec)
            except InputError as error:
                (found.invalid if isinstance(error, Uncompilable) else found.unknown)[config] = str(error)
        return found._replace(timed=sorted(times_us, key=times_us.__getitem__))

    def _fastest(self, tuner: Autotuner, given: Keywords, named: Mapping[str, Any]) -> tuple[Config, tuple[str, ...]]:
        """Of the configurations that agree with `named`, the one predicted to be fastest, and a warning of that."""
        configs = [x for x in tuner.configs if all(named.get(key, own) == own for key, own in x.all_kwargs().items())]
        if not configs:
            raise InputError("meta has some of the tuned values, and no configuration has those. Give all, or none.")
        if len(configs) == 1:
            return configs[0], ()
        found = self.ranked(tuner, configs, given, named)
        if not found.timed:
            config, reason = next(iter((found.unknown or found.invalid).items()))
            raise InputError(f"None of the {len(configs)} configurations has a prediction. For {config}: {reason}")
        values = ", ".join(f"{key}={value}" for key, value in found.timed[0].all_kwargs().items())
        unknown = f" {len(found.unknown)} could not be predicted." if found.unknown else ""
        return found.timed[0], (
            f"Of {len(configs)} configurations, this is the one predicted to be fastest: {values}.{unknown} "
            "Triton's own timing may choose another. Give one in meta to choose it yourself.",
        )


def _named(kernel: Any, args: Any, meta: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(args, Mapping | list | tuple):
        raise InputError(f"args must be a list, or a mapping by parameter name, not a {type(args).__name__}.")
    if len(args) > len(kernel.arg_names) and not isinstance(args, Mapping):
        raise InputError(f"The kernel takes {len(kernel.arg_names)} arguments: {', '.join(kernel.arg_names)}.")
    named = dict(args if isinstance(args, Mapping) else zip(kernel.arg_names, args, strict=False))
    if twice := named.keys() & meta.keys():
        raise InputError(f"{min(twice)} is in both args and meta. Keep one.")
    return named | dict(meta)
