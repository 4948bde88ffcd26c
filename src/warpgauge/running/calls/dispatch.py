"""Answers one call: from the table, or as one that is not covered."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from cuda.bindings.runtime import cudaError_t

from warpgauge.running.calls.runtime import Runtime
from warpgauge.running.calls.table import TABLE
from warpgauge.running.device import Refused
from warpgauge.running.standin.library import toolkit_file

_VARIANT = re.compile(r"(_v\d)?(_ptsz|_ptds)?$")
_RETURNS_TEXT = re.compile(r".*(ErrorString|ErrorName|StatusString|StatusName)|ncclGetLastError")
_STORES_TEXT = re.compile(r"cuGetError(String|Name)|cuptiGet(ResultString|ErrorMessage)")
_STORES_INT_HANDLE = re.compile(r"cufft(Create|Plan\w+)")
_STORES_HANDLE = re.compile(
    r"(?!nvtx)\w*Create\w*|cudaMalloc\w*Array|cu(daLibrary|Library|Module)(Load\w*|Get(Function|Kernel))"
    r"|cuDevicePrimaryCtxRetain|cuCtxGetCurrent|ncclCommInitRank\w*|cudaGraphAdd\w*Node\w*"
)
# After a success, the program would call through a pointer that nothing has set.
_CANNOT_GO_ON = re.compile(r"cu(da)?GetExportTable|cudaGetDriverEntryPoint\w*|(cu|__cuda)GetProcAddress")
_TAKES_NO_BUFFER = re.compile(r"nvtx\w+|nvml\w+|\w+(Create|Destroy|SetStream|Descriptor|Version|String|Mode)")
_HEADERS = {"cuda": "cuda_runtime_api.h", "cu": "cuda.h"}
_NO_ADDRESS = 1 << 60  # keeps a made-up handle clear of real memory


class Answer(NamedTuple):
    result: int
    last_error: int = 0


def answer(runtime: Runtime, exported: str, words: Sequence[int]) -> Answer:
    name = _VARIANT.sub("", exported, count=1)
    runtime.per_thread_stream = exported.endswith("_ptsz")
    try:
        if entry := TABLE.get(name):
            return Answer(entry.function(runtime, *entry.arguments(words)) or 0)
        return Answer(_uncovered(runtime, name, words))
    except Refused as refusal:
        code = int(getattr(cudaError_t, f"cudaError{refusal.error}"))
        return Answer(code, code)


def _uncovered(runtime: Runtime, name: str, words: Sequence[int]) -> int:
    runtime.not_covered(name, words[: _argument_count(name)])
    if _CANNOT_GO_ON.fullmatch(name):
        raise Refused("NotSupported")
    with contextlib.suppress(Refused):  # the names are a guess at the signature, and a wrong one must not fail the call
        if _STORES_TEXT.fullmatch(name):
            runtime.store(words[1], "P", runtime.text(f"{name} is not covered by warpgauge"))
        elif _RETURNS_TEXT.fullmatch(name):
            return runtime.text(f"{name} is not covered by warpgauge")
        elif _STORES_INT_HANDLE.fullmatch(name):
            runtime.store(words[0], "i", runtime.new_handle())
        elif _STORES_HANDLE.fullmatch(name):
            runtime.store(words[0], "P", _NO_ADDRESS + runtime.new_handle())
    return 0


@functools.cache
def _argument_count(name: str) -> int | None:
    """From its header, if that is installed. A stale word past the last argument could pass for a buffer."""
    family = re.split("[^a-z]", name)[0]
    for header in sorted(toolkit_file("include").glob(_HEADERS.get(family, f"{family}*.h"))) if family else ():
        if declared := re.search(rf"API\s+{re.escape(name)}(?:_v\d)?\s*\(([^;{{]*)\);", header.read_text("latin-1")):
            return 0 if declared[1].strip() in ("", "void") else declared[1].count(",") + 1
    return 0 if _TAKES_NO_BUFFER.fullmatch(name) else None
