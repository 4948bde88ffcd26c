"""Builds the compiled loops and the libraries that `profile` and `capture` load into other programs.

It also adds CUDA's device runtime. All else is in pyproject.toml.
"""

import importlib.metadata
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_py import build_py

PROFILE, CAPTURE = Path("src/warpgauge/programs/profile/native"), Path("src/warpgauge/programs/capture/native")


def library(name: str, files: list[Path]) -> Extension:
    """A plain shared library. It does not use Python, so it fits any version."""
    wheels = map(importlib.metadata.distribution, ("nvidia-cuda-cupti", "nvidia-cuda-runtime", "nvidia-nvtx"))
    return Extension(
        name,
        sources=sorted(str(x) for x in files if x.suffix == ".c"),
        depends=sorted(str(x) for x in files if x.suffix == ".h"),
        include_dirs=[str(PROFILE), *sorted({str(wheel.locate_file("nvidia/cu13/include")) for wheel in wheels})],
        define_macros=[("_GNU_SOURCE", None)],
        extra_compile_args=["-std=gnu11", "-O2", "-fvisibility=hidden", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE"],
        extra_link_args=["-Wl,-z,now"],  # binding a symbol late takes the loader's lock
        libraries=["dl", "pthread"],
        py_limited_api=True,
    )


def add_device_runtime() -> None:
    """nvlink refuses a libcudadevrt.a of a later release than its own, and PyTorch may install one.

    The build's environment has the compiler's release. NVIDIA's licence lists this file as distributable.
    """
    wheel = importlib.metadata.distribution("nvidia-cuda-runtime")
    shutil.copy(str(wheel.locate_file("nvidia/cu13/lib/libcudadevrt.a")), "src/warpgauge/kernel/newer_runtime")


class BuildWithLoops(build_py):
    """The loops are built in the source folder, where an editable install and the next build find them."""

    def run(self) -> None:
        # pip takes the folder of an earlier editable install out of PYTHONPATH, but leaves the working folder.
        subprocess.run([sys.executable, "-m", "warpgauge.base.native.building"], cwd="src", check=True)
        shutil.rmtree(Path(self.build_lib, "warpgauge/base/native/built"), ignore_errors=True)  # of older sources
        super().run()


add_device_runtime()
LIBRARIES = [
    library("warpgauge.programs.profile.collector", [*PROFILE.iterdir()]),
    library("warpgauge.programs.capture.capturer", [*CAPTURE.iterdir(), *PROFILE.glob("cupti_library.*")]),
]
setup(
    ext_modules=LIBRARIES if platform.machine() == "x86_64" else [],
    cmdclass={"build_py": BuildWithLoops},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},  # no library uses Python, so one wheel serves every version
)
