"""Compiles LLVM functions and loads them. The machine code is cached by a function's text."""

from __future__ import annotations

import functools
import hashlib
import threading

import llvmlite.binding as llvm

from warpgauge.base.cache import CacheFolder
from warpgauge.engine.execute.ir.values import Function

# The same code on every host, so that what was tested is what runs. With AVX-512, LLVM 22 also miscompiles a masked
# `vpternlog`, as in fmodf.
_PROCESSOR = "x86-64-v3"
_NEEDED_FEATURES = ("avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")
_lock = threading.RLock()


@functools.cache
def can_compile() -> bool:
    """Whether this processor has the vector instructions of x86-64-v3, which the generated code uses."""
    features = llvm.get_host_cpu_features()
    return all(features.get(name) for name in _NEEDED_FEATURES)


def address_of(function: Function) -> int:
    """Of its machine code, which stays loaded until the process ends."""
    with _lock:
        return _linker().load(function)


class _Linker:
    def __init__(self) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self._machine = self._new_machine()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), self._new_machine())  # which it then owns
        self._folder = CacheFolder("compiled-kernels")
        self._addresses: dict[str, int] = {}

    def load(self, function: Function) -> int:
        if function.name not in self._addresses:
            for callee in function.callees:
                self.load(callee)
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(self._machine_code(function)))
            self._engine.finalize_object()
            self._addresses[function.name] = self._engine.get_function_address(function.name)
        return self._addresses[function.name]

    def _machine_code(self, function: Function) -> bytes:
        entry = hashlib.sha256(ascii((function.name, _PROCESSOR, llvm.llvm_version_info)).encode()).hexdigest()
        if (code := self._folder.load(entry)) is None:
            code = self._machine.emit_object(self._optimized(function))
            self._folder.store(entry, code)
        return code

    def _optimized(self, function: Function) -> llvm.ModuleRef:
        """The code is already in vectors and has no common subexpressions, so three quick passes do."""
        module = llvm.parse_assembly(str(function), llvm.create_context())
        module.triple = self._machine.triple
        module.data_layout = str(self._machine.target_data)
        passes = llvm.create_new_function_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        builder = llvm.create_pass_builder(self._machine, llvm.create_pipeline_tuning_options())
        passes.run(module.get_function(function.name), builder)
        return module

    def _new_machine(self) -> llvm.TargetMachine:
        target = llvm.Target.from_triple(llvm.get_process_triple())
        # Large buffers may come to lie between two functions, so 32-bit offsets would not do.
        return target.create_target_machine(_PROCESSOR, opt=2, reloc="static", codemodel="large", jit=True)


_linker = functools.cache(_Linker)
