"""Answers the CUDA calls of all the processes of a program, one call at a time."""

import contextlib
import gc
import os
import secrets
import selectors
import socket
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from warpgauge.programs.run.calls import Runtime, answer, answer_script, registration
from warpgauge.programs.run.device import Device
from warpgauge.programs.run.memory import Halt
from warpgauge.programs.run.standin.channel import Call, Channel, Gone

_CREDENTIALS = struct.Struct("iII")  # struct ucred: the process, the user and the group
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.001, 0.2  # between looks at whether the program has ended
_COLLECTIONS_UNTIL_FULL = 1000
_INTERRUPTED = "It was interrupted."


@dataclass(eq=False)
class _Process:
    channel: Channel
    runtime: Runtime
    # The calls of nvcc's generated code before the program's own, which a forked child needs too.
    registrations: list[Call] = field(default_factory=list)


@contextlib.contextmanager
def _few_full_collections() -> Iterator[None]:
    """Pending steps are a million small objects without cycles. Searching them often adds a third to a call's cost."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, _COLLECTIONS_UNTIL_FULL)
    try:
        yield
    finally:
        gc.set_threshold(young, middle, old)


class Server:
    def __init__(self, device: Device) -> None:
        self.socket_name = f"warpgauge-{secrets.token_hex(16)}"  # an abstract one, which is no file
        self._device = device
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(f"\0{self.socket_name}")
        self._listener.listen(socket.SOMAXCONN)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._processes: list[_Process] = []  # in the order of their first calls
        self._connected: set[_Process] = set()

    @property
    def process_ids(self) -> set[int]:
        return {x.channel.process_id for x in self._connected}

    @property
    def ignored_settings(self) -> dict[str, int]:
        return dict(sum((x.runtime.ignored_settings for x in self._processes), Counter[str]()))

    @_few_full_collections()
    def serve_until_end_of(self, child: int) -> None:
        """And of every other process that is using CUDA by then."""
        pause_s = _FIRST_PAUSE_S
        while True:
            ready = self._wait(pause_s)
            pause_s = _FIRST_PAUSE_S if ready else min(2 * pause_s, _LONGEST_PAUSE_S)
            for process in ready:
                self._answer(process) if process else self._accept()
            if not ready and not _is_running(child):
                # A socket stays open after its process has ended, if a child has inherited it.
                for process in [x for x in self._connected if not _exists(x.channel.process_id, child)]:
                    self._disconnect(process)
                if not self._connected:
                    return

    def stop_processes(self) -> None:
        for process in self._connected:
            process.channel.stop()

    def close(self) -> None:
        for process in self._connected:
            process.channel.close()
        self._selector.close()
        self._listener.close()

    def _wait(self, pause_s: float) -> list[_Process | None]:
        """Those that have sent a call, and None for one that connects."""
        try:
            return [key.data for key, _ in self._selector.select(pause_s)]
        except KeyboardInterrupt:  # between calls the record is whole, so a program that hangs still gets its report
            for process in self._connected:
                process.runtime.make_posted_launches(is_waiting=False)
            raise Halt(_INTERRUPTED) from None

    def _accept(self) -> None:
        end, _ = self._listener.accept()
        _, user, _ = _CREDENTIALS.unpack(end.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
        if user != os.geteuid():
            end.close()
            return
        device = self._device.for_another_process() if self._processes else self._device
        channel = Channel(end)
        device.memory.host = channel
        process = _Process(channel, Runtime(device, channel, registration.registered_in_script))
        self._processes.append(process)
        self._connected.add(process)
        self._selector.register(channel, selectors.EVENT_READ, process)

    def _answer(self, process: _Process) -> None:
        try:
            call = process.channel.next_call()
            if call.name == "hello":
                self._greet(process, *call.words[:3])
                return
            if call.name.startswith("_") and not process.runtime.is_initialized:
                process.registrations.append(call)
            if process.runtime.script:
                reply, call_us = answer_script(process.runtime, call)
                process.channel.answer(*reply, call_us, 0, process.runtime.state)
                return
            timeline = self._device.ledger.timeline
            began_us = timeline.host_us
            # The program's clocks have moved on for those launches, but not for any wait in a full queue.
            began_us += _posted_launches(process.runtime) * timeline.gpu.bus.launch_us
            reply = answer(process.runtime, *call)
            process.channel.answer(*reply, timeline.host_us - began_us, max(timeline.device_us - timeline.host_us, 0))
        except Gone:
            self._disconnect(process)

    def _greet(self, process: _Process, process_id: int, parent: int, inherited: int) -> None:
        """A forked child has its parent's number, and the handles that its first `inherited` calls returned."""
        process.channel.process_id = process_id
        process.registrations = self._processes[parent - 1].registrations[:inherited] if parent else []
        for call in process.registrations:
            answer(process.runtime, *call)
        process.channel.answer(self._processes.index(process) + 1, 0)

    def _disconnect(self, process: _Process) -> None:
        self._selector.unregister(process.channel)
        process.channel.close()
        self._connected.remove(process)
        process.runtime.make_posted_launches(is_waiting=False)
        process.runtime.device.end_process()


def _posted_launches(runtime: Runtime) -> int:
    """Makes them, and returns their number. An endless loop of launches is nearly always here, and gets its report."""
    try:
        return runtime.make_posted_launches(is_waiting=True)
    except KeyboardInterrupt:
        raise Halt(_INTERRUPTED) from None


def _is_running(child: int) -> bool:
    """Ctrl-C within `Popen.poll` can leave its lock held, and `wait` then hangs. This takes none, and reaps nothing."""
    try:
        return os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
    except ChildProcessError:
        return False


def _exists(process_id: int, ended_child: int) -> bool:
    with contextlib.suppress(ProcessLookupError):
        os.kill(process_id, 0)
        return process_id != ended_child
    return False
