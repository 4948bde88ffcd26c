"""From a library call's work to its time."""

from warpgauge.engine.libraries.records import LibraryTime, Work
from warpgauge.gpu.records import Gpu


def library_time(gpu: Gpu, work: Work) -> LibraryTime:
    raise NotImplementedError
