"""The objects behind the handles and descriptors that a library gives out."""

from typing import TypeVar

from warpgauge.programs.run.calls.runtime import Runtime
from warpgauge.programs.run.calls.table import Status

_Object = TypeVar("_Object")


def object_of(runtime: Runtime, handle: int, kind: type[_Object], status: int) -> _Object:
    """As `Runtime.find`, but a bad handle gives this `status` of the library's own, and no error of CUDA's."""
    if isinstance(found := runtime.objects.get(handle), kind):
        return found
    raise Status(status)


def forget(runtime: Runtime, handle: int, kind: type) -> None:
    """A handle of another kind is left alone."""
    if isinstance(runtime.objects.get(handle), kind):
        del runtime.objects[handle]
