"""Streams and events. All work is done when it is queued, so nothing is ever found unfinished."""

from __future__ import annotations

from dataclasses import dataclass

from warpgauge.running.calls.runtime import Recording, Runtime, Stream
from warpgauge.running.calls.table import Int, call, require

_NON_BLOCKING = 1
_LEAST_PRIORITY, _GREATEST_PRIORITY = 0, -5
_EVENT_FLAGS, _DISABLE_TIMING = 0b111, 0b010
_RECORD_EXTERNAL = 1


@dataclass
class Event:
    timed: bool
    time_us: float | None = None
    recording: Recording | None = None  # the capture that it was last recorded in


@call("cudaStreamCreateWithPriority")
def create_with_priority(runtime: Runtime, out: int, flags: Int, priority: Int) -> None:
    require(flags in (0, _NON_BLOCKING))
    stream = Stream(flags=flags, priority=max(_GREATEST_PRIORITY, min(priority, _LEAST_PRIORITY)))
    stream.handle = runtime.keep(stream)
    runtime.store(out, "P", stream.handle)


@call("cudaStreamCreateWithFlags")
def create_with_flags(runtime: Runtime, out: int, flags: Int) -> None:
    create_with_priority(runtime, out, flags, 0)


@call("cudaStreamCreate")
def create(runtime: Runtime, out: int) -> None:
    create_with_priority(runtime, out, 0, 0)


@call("cudaStreamDestroy")
def destroy(runtime: Runtime, stream: int) -> None:
    del runtime.objects[runtime.find(stream, Stream).handle]


@call("cudaStreamSynchronize", "cudaStreamQuery")
def synchronize(runtime: Runtime, stream: int) -> None:
    runtime.stream(stream).refuse_if_recording()
    runtime.device.synchronize()


@call("cudaStreamGetFlags")
def get_flags(runtime: Runtime, stream: int, out: int) -> None:
    runtime.store(out, "I", runtime.stream(stream).flags)


@call("cudaStreamGetPriority")
def get_priority(runtime: Runtime, stream: int, out: int) -> None:
    runtime.store(out, "i", runtime.stream(stream).priority)


@call("cudaStreamGetId")
def get_id(runtime: Runtime, stream: int, out: int) -> None:
    runtime.store(out, "Q", runtime.stream(stream).handle)


@call("cudaStreamGetDevice")
def get_device(runtime: Runtime, stream: int, out: int) -> None:
    runtime.stream(stream)
    runtime.store(out, "i", 0)


@call("cudaDeviceGetStreamPriorityRange")
def priority_range(runtime: Runtime, out_least: int, out_greatest: int) -> None:
    for out, priority in ((out_least, _LEAST_PRIORITY), (out_greatest, _GREATEST_PRIORITY)):
        if out:
            runtime.store(out, "i", priority)


@call("cudaStreamWaitEvent")
def wait_for_event(runtime: Runtime, stream: int, event: int) -> None:
    """A wait for an event of a capture in progress draws the stream into that capture."""
    waiting, recording = runtime.stream(stream), runtime.find(event, Event).recording
    if recording and recording.origin.recording is recording:
        require(waiting.recording in (None, recording), "StreamCaptureMerge")
        waiting.recording = recording


@call("cudaEventCreateWithFlags")
def create_event_with_flags(runtime: Runtime, out: int, flags: Int) -> None:
    require(not flags & ~_EVENT_FLAGS)
    runtime.store(out, "P", runtime.keep(Event(timed=not flags & _DISABLE_TIMING)))


@call("cudaEventCreate")
def create_event(runtime: Runtime, out: int) -> None:
    create_event_with_flags(runtime, out, 0)


@call("cudaEventDestroy")
def destroy_event(runtime: Runtime, event: int) -> None:
    runtime.find(event, Event)
    del runtime.objects[event]


@call("cudaEventRecordWithFlags")
def record_with_flags(runtime: Runtime, handle: int, stream: int, flags: Int) -> None:
    event = runtime.find(handle, Event)
    event.recording = None if flags == _RECORD_EXTERNAL else runtime.stream(stream).recording

    def work(_: bool) -> None:
        event.time_us = runtime.device.clock_us() if event.timed else None

    if not event.recording:  # within a capture, an ordinary event only orders streams
        runtime.enqueue(stream, work)


@call("cudaEventRecord")
def record(runtime: Runtime, event: int, stream: int) -> None:
    record_with_flags(runtime, event, stream, 0)


@call("cudaEventSynchronize", "cudaEventQuery")
def synchronize_event(runtime: Runtime, event: int) -> None:
    runtime.find(event, Event)
    runtime.device.synchronize()


@call("cudaEventElapsedTime")
def elapsed_time(runtime: Runtime, out: int, start: int, end: int) -> None:
    start_us, end_us = runtime.find(start, Event).time_us, runtime.find(end, Event).time_us
    require(start_us is not None and end_us is not None, "InvalidResourceHandle")
    runtime.store(out, "f", ((end_us or 0) - (start_us or 0)) / 1000)
