"""Builds the libraries that `profile` and `capture` load into other programs. All else is in pyproject.toml."""

import importlib.metadata
import platform
from pathlib import Path

from setuptools import Extension, setup

PROFILE, CAPTURE = Path("src/warpgauge/profile/native"), Path("src/warpgauge/capturing/native")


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


LIBRARIES = [
    library("warpgauge.profile.collector", [*PROFILE.iterdir()]),
    library("warpgauge.capturing.capturer", [*CAPTURE.iterdir(), *PROFILE.glob("cupti_library.*")]),
]
setup(ext_modules=LIBRARIES if platform.machine() == "x86_64" else [])
