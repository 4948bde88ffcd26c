"""What a Python script's calls bring along: the host's time, the line that makes them, and PyTorch's tensors."""

from __future__ import annotations

from warpgauge.programs.run.calls.queues import Work
from warpgauge.programs.run.device import Device
from warpgauge.programs.run.standin.batch import Rule, allow_call
from warpgauge.programs.run.standin.channel import Call, Channel
from warpgauge.programs.run.timeline import Queue


class ScriptState:
    def __init__(self, device: Device, host: Channel) -> None:
        self._device = device
        self._host = host
        self._files: dict[int, str] = {}  # by the address of the name
        self._allowed: set[str] = set()  # the calls that may go into a batch
        self._captured: list[tuple[int, int]] = []  # tensors that were placed since a capture's last work

    def begin_call(self, is_capturing: bool) -> None:
        device = self._device
        computed_us, file, line, tensors = self._host.script
        device.ledger.compute(computed_us)
        if file and file not in self._files:
            self._files[file] = self._host.read_text(file)
        device.ledger.line = f"{self._files[file]}:{line}" if file else ""
        for address, size_bytes in tensors:
            device.tally.usage.add("tensor", size_bytes)
            if size_bytes > 0:
                device.memory.place_tensor(address, size_bytes, of_graph=is_capturing)
                self._captured += [(address, size_bytes)] * is_capturing

    def allow_once(self, call: Call, rule: Rule) -> None:
        if call.name not in self._allowed:
            self._allowed.add(call.name)
            allow_call(self._host, call, rule)

    def replayable(self, work: Work) -> Work:
        """A graph's work finds its tensors where they were when it was captured, and keeps the line of that time."""
        device = self._device
        tensors, self._captured = self._captured, []
        line = device.ledger.line

        def replay(queue: Queue) -> None:
            for address, size_bytes in tensors:
                device.memory.place_tensor(address, size_bytes, of_graph=True)
            device.ledger.line = line
            work(queue)

        return replay
