"""Calls that the stand-in does not implement, sorted by what the program would lack without them.

Their names are all that is known of them, so a call counts as harmless or as work on the device only if it is listed
here. Any other may hand the host a value, and stops the program.
"""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from warpgauge.programs.run.calls.management import NOT_SUPPORTED
from warpgauge.programs.run.memory import Halt, Refused
from warpgauge.programs.run.standin.library import toolkit_file
from warpgauge.programs.run.static_runtime import files_of, refusal_of

if TYPE_CHECKING:
    from warpgauge.programs.run.calls.runtime import Runtime

_LIBRARIES = "(cublas|cublasLt|cudnn|cufft|curand|cusparse|cusolver|cutensor)"
_BLAS_ROUTINES = (
    "axpy|copy|scal|[sd]scal|swap|[sd]?rot|rotm|[gsh]bmv|gemv|ger[uc]?|(sy|he|sp|hp)(mv|r|r2|mm|rk|rkx|r2k)|t[rbp][ms]v"
    "|tr[ms]m|gemm(3m)?|geam|dgmm"
)

_JOINS_GPUS = re.compile(r"nccl(GetUniqueId|CommInit\w+)")
_RETURNS_TEXT = re.compile(r".*(ErrorString|ErrorName|StatusString|StatusName)|ncclGetLastError")
_STORES_TEXT = re.compile(r"cuptiGet(ResultString|ErrorMessage)")
_STORES_INT_HANDLE = re.compile(r"cufft(Create|Plan(1d|2d|3d|Many))")
_STORES_HANDLE = re.compile(
    rf"(?!curandCreateGeneratorHost){_LIBRARIES}\w*(Create\w*|_createDescr)|cudaMalloc\w*Array"
    r"|cudaCreate(Texture|Surface)Object|cudaMemPoolCreate|ncclCommInitRank\w*"
)
# They make, set or destroy what only other calls that are not covered can use.
_ONLY_PREPARES = re.compile(
    rf"nvtx\w+|cuProfiler(Start|Stop)|cuLogs(Register|Unregister)Callback"
    rf"|ncclGroup(Start|End)|ncclComm(Destroy|Finalize)"
    rf"|(?!cublasSet(Vector|Matrix)|cudnnSetTensor$){_LIBRARIES}([A-Z]\w*)?(Set[A-Z]|Destroy|_destroyDescr)\w*"
    r"|cudaFree\w*Array|cudaDestroy(Texture|Surface)Object|cudaMemPoolDestroy"
)
# They change how fast kernels are, and not what they compute.
_ONLY_TUNES = re.compile(r"cudaStreamSetAttribute|cudaCtxResetPersistingL2Cache|cudaGraphKernelNodeSetAttribute")
# All that they write is in the device's memory, and their arguments point to it.
_WORKS_ON_DEVICE = re.compile(
    rf"cublas([SDCZH]|[HT]S[HST])({_BLAS_ROUTINES})(Ex)?((Strided)?Batched)?(_v2)?(_64)?"
    r"|cublas(Gemm((Strided)?Batched)?|Axpy|Scal|Copy|Swap)Ex(_64)?|cublasLtMatmul|cudnnBackendExecute"
    r"|cublasSet(Vector|Matrix)(Async)?"
    r"|cufftExec\w+|cufftXtExec|curandGenerate\w*|cudnn(?!Get|Find)\w+(Forward|Backward)\w*|cudnn(Add|Op|Set)Tensor"
    r"|nccl(AllReduce|AllGather|Broadcast|Bcast|Reduce|ReduceScatter)|cudaMemcpy(2D)?(To|ArrayTo)Array(Async)?"
)
# After a success, the program would call through a pointer that nothing has set.
_GIVES_FUNCTION = re.compile(r"cu(da)?GetExportTable|(cu|__cuda)GetProcAddress")
_MAY_STORE_HANDLE = re.compile(
    r"\w*Create\w*|cu(daLibrary|Library|Module)(Load\w*|Get(Function|Kernel))|cudaGraphAdd\w*Node\w*"
)
_HEADERS = {"cuda": "cuda_runtime_api.h", "cu": "cuda.h"}
_NO_ADDRESS = 1 << 60  # keeps a made-up handle clear of real memory


def answer_uncovered(runtime: Runtime, name: str, words: Sequence[int]) -> int:
    """What the call returns. `words` are its arguments, followed by whatever the registers and the stack held."""
    if _RETURNS_TEXT.fullmatch(name):
        return runtime.text(_no_text(name))
    if name.startswith("nvml"):
        return NOT_SUPPORTED
    if runtime.script and _JOINS_GPUS.fullmatch(name):
        raise Halt(f"It called {name}. NCCL and work on several GPUs are not covered: run it for one GPU.")
    if _STORES_TEXT.fullmatch(name):
        runtime.store(words[1], "P", runtime.text(_no_text(name)))
    elif _STORES_INT_HANDLE.fullmatch(name):
        runtime.store(words[0], "i", runtime.new_handle())
    elif _STORES_HANDLE.fullmatch(name):
        _store_handle(runtime, words[0])
    elif _ONLY_TUNES.fullmatch(name):
        runtime.not_covered(name)
    elif _WORKS_ON_DEVICE.fullmatch(name) and not runtime.captures:  # a graph would repeat it unseen
        has_pointer_arrays = "Batched" in name and "Strided" not in name
        runtime.device.leave_out(name, words[: _argument_count(name)], has_pointer_arrays)
    elif runtime.script and name == "cuGetExportTable":  # NVRTC asks for its cache, and compiles without it
        _refuse_other_runtimes(runtime)
        raise Refused("NotSupported")
    elif not _ONLY_PREPARES.fullmatch(name):
        if _GIVES_FUNCTION.fullmatch(name):
            _refuse_other_runtimes(runtime)
        runtime.device.cannot_answer(name, words[: _argument_count(name)])
        if _GIVES_FUNCTION.fullmatch(name):
            raise Refused("NotSupported")
        if _MAY_STORE_HANDLE.fullmatch(name):
            _store_handle(runtime, words[0])
    return 0


def _refuse_other_runtimes(runtime: Runtime) -> None:
    """One that is not redirected starts by asking the driver for its functions. All its work would be out of sight."""
    for path in files_of(runtime.host.process_id):
        is_idle = runtime.script and "nvidia" in path.parts  # PyTorch loads cuFile, for one, and never starts it
        if not is_idle and (refusal := refusal_of(path)):
            runtime.device.tally.left_out[path.name] += 1
            raise Halt(refusal)


def _no_text(name: str) -> str:
    return f"{name} is not covered by warpgauge"


def _store_handle(runtime: Runtime, out: int) -> None:
    with contextlib.suppress(Refused):  # the name is a guess at the signature, and a wrong one must not fail the call
        runtime.store(out, "P", _NO_ADDRESS + runtime.new_handle())


@functools.cache
def _argument_count(name: str) -> int | None:
    """From its header, if that is installed. A stale word past the last argument could pass for a buffer."""
    if name in ("cublasLtMatmul", "cudnnBackendExecute"):  # their pointers come from descriptors
        return None
    family = re.split("[^a-z]", name)[0]
    for header in sorted(toolkit_file("include").glob(_HEADERS.get(family, f"{family}*.h"))) if family else ():
        if declared := re.search(rf"API\s+{re.escape(name)}(?:_v\d)?\s*\(([^;{{]*)\);", header.read_text("latin-1")):
            return 0 if declared[1].strip() in ("", "void") else declared[1].count(",") + 1
    return None
