"""Takes from a fatbin the code that a GPU's driver would load."""

import re
from pathlib import Path
from typing import NamedTuple

from warpgauge.base.errors import InputError
from warpgauge.kernel import cache
from warpgauge.kernel.cubin import read_cubin
from warpgauge.kernel.generations import runs_on
from warpgauge.kernel.nvcc import compile_file
from warpgauge.kernel.options import CompileOptions, recipe_for
from warpgauge.kernel.scratch import check_whole, scratch_folder
from warpgauge.kernel.toolchain import find_tool, identity, run

_EXTRACTED = re.compile(r"(?:\.(\d+))?\.sm_(\d+)([af]?)\.(cubin|ptx)$")
_FATBIN_START = b"\x50\xed\x55\xba"
_REBUILD = "Build it with -arch={}, or pass its sources."


class _Image(NamedTuple):
    is_cubin: bool
    version: int  # 90 for sm_90
    suffix: str  # "a" for this very GPU, "f" for its family
    content: bytes

    @property
    def rank(self) -> tuple[bool, int, bool]:
        return self.is_cubin, self.version, bool(self.suffix)

    def runs_on(self, version: int) -> bool:
        if self.suffix == "a":
            return self.version == version
        any_later = not self.is_cubin and not self.suffix
        return self.version <= version and (any_later or self.version // 10 == version // 10)


def cubins_in(fatbin: bytes, arch: str) -> list[Path]:
    """Cubins that run on `arch`, as files in the cache. Where none fits, PTX is compiled, as the driver does."""
    arch = arch.rstrip("af")
    version = int(arch.removeprefix("sm_"))
    key = cache.key_of("fatbin", cache.digest(fatbin), version, identity(find_tool("cuobjdump")))
    if (images := cache.read(key)) is None:
        images, is_complete = _extract(fatbin)
        # A framework's fatbins hold code for many GPUs, most of which need not be kept.
        images = [x if x.runs_on(version) else x._replace(content=b"") for x in images]
        if is_complete:
            cache.write(key, images)
    fitting = [image for image in images if image.runs_on(version)]
    if not fitting:
        held = sorted({f"{'sm' if x.is_cubin else 'compute'}_{x.version}{x.suffix}" for x in images})
        what = f"code for {', '.join(held)} only, which" if held else "neither machine code nor PTX, so it"
        raise InputError(f"The program holds {what} does not run on this GPU's {arch}. {_REBUILD.format(arch)}")
    best = max(image.rank for image in fitting)
    return [cache.file_of("module.cubin", _cubin(image, arch)) for image in fitting if image.rank == best]


def cubins_of_image(image: bytes, arch: str) -> list[Path]:
    """The same for all that the driver can load: a fatbin, a cubin or PTX."""
    if image.startswith(b"\x7fELF"):
        try:
            held = read_cubin(image).arch
        except Exception as error:  # whatever pyelftools trips over
            raise InputError(f"Its cubin is damaged: {error}.") from None
        if not runs_on(held, arch):
            raise InputError(f"It holds code for {held} only, which does not run on this GPU's {arch}.")
        return [cache.file_of("module.cubin", image)]
    if image.startswith(_FATBIN_START):
        return cubins_in(image, arch)
    specific = re.search(rb"\.target\s+sm_\d+([af]?)", image)
    ptx = _Image(False, 0, "", image.rstrip(b"\0"))
    return [cache.file_of("module.cubin", _cubin(ptx, arch.rstrip("af") + (specific[1].decode() if specific else "")))]


def _extract(fatbin: bytes) -> tuple[list[_Image], bool]:
    """The images, and whether cuobjdump found no fault with any."""
    with scratch_folder() as folder:
        (folder / "module.fatbin").write_bytes(fatbin)
        done = run([find_tool("cuobjdump"), "-xelf", "all", "-xptx", "all", "module.fatbin"], folder=folder)
        found = [(match, path) for path in folder.iterdir() if (match := _EXTRACTED.search(path.name))]
        if done.returncode and not found:
            raise InputError(f"The program's device code cannot be read: {done.stderr.strip()}\nBuild it again.")
        found.sort(key=lambda pair: int(pair[0][1] or 0))
        images = [_Image(match[4] == "cubin", int(match[2]), match[3], path.read_bytes()) for match, path in found]
        for image in images:
            if image.is_cubin or not image.content:
                check_whole(image.content, "cuobjdump")
        return images, done.returncode == 0


def _cubin(image: _Image, arch: str) -> bytes:
    if image.is_cubin:
        return image.content
    recipe = recipe_for(arch, CompileOptions())
    try:
        return compile_file(cache.file_of("module.ptx", image.content), image.content, recipe, is_ptx=True).cubin
    except InputError as error:
        cause = "\n".join(line for line in str(error).splitlines() if line.startswith("ptxas"))
        raise InputError(
            f"The program holds no machine code for {arch}, and its PTX does not compile:\n{cause}\n"
            + _REBUILD.format(arch)
        ) from error
