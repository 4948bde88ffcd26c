"""Predicts a program again from the folder of its captures, for any GPU."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import msgspec

from warpgauge.base.coded import Coded
from warpgauge.base.errors import InputError
from warpgauge.base.phrases import listed
from warpgauge.gpu.description import known_gpus, load_gpu, matching_gpu, nearest_gpu
from warpgauge.gpu.evidence import UNCHECKED, VALIDATED
from warpgauge.gpu.fields import build, values_of
from warpgauge.gpu.records import Gpu
from warpgauge.kernel.generations import runs_on
from warpgauge.launch.captures.file import SUFFIX, is_capture
from warpgauge.launch.captures.modules import cache_module, shared_modules
from warpgauge.launch.settings import gpu_of
from warpgauge.launch.spec import make_spec
from warpgauge.programs.run import journal
from warpgauge.programs.run.history import Entry, History, Sample
from warpgauge.programs.run.ledger import Launched, Ledger
from warpgauge.programs.run.lookahead import WORKERS, Begun, Lookahead, enter, samplers_for
from warpgauge.programs.run.records import Outcome, ProgramPrediction
from warpgauge.programs.run.timeline import LEGACY
from warpgauge.programs.run.totals import totals

_UNORDERED = Coded(
    "journal_missing",
    f"The folder has no {journal.NAME}, which says how often each launch was made. So each capture counts once, "
    "with a cold cache, and copies are left out.",
)
_FOREIGN = (
    "The machine code is for {built}, which {gpu} cannot run. These are the times of the same instructions on its "
    "units. The compiler would make other code for it, and a library would choose other kernels."
)


def gpu_of_folder(folder: Path) -> Gpu | None:
    """The GPU that the folder was made for, if it says."""
    if not os.path.exists(folder / journal.NAME):
        return None
    saved = journal.read_journal(folder)
    try:
        if saved.description:
            evidence = saved.evidence or (VALIDATED if saved.validated else UNCHECKED)
            nearest = load_gpu(nearest_gpu(saved.gpu, str(saved.description.get("arch"))))
            values = values_of(nearest) | saved.description  # a later release may have more fields
            return build(values, name=saved.gpu, title=saved.gpu, evidence=evidence)
        name, _, what_if = saved.gpu.partition(" with ")
        if shipped := load_gpu(name) if name in known_gpus() else matching_gpu(name):
            changes = what_if.split(", ") if what_if else None
            return gpu_of(make_spec({"file": folder, "gpu": shipped, "what_if": changes}))
    except InputError as error:
        raise InputError(f"{folder / journal.NAME} does not describe a GPU. {error} Name one with --gpu.") from None
    raise InputError(
        f"{folder} was made for {saved.gpu}, of which it holds no description. Name the GPU with --gpu: "
        f"a description's file, or one of {', '.join(known_gpus())}."
    )


def replay(
    folder: Path, gpu: Gpu, budget: int | None, advice: bool, progress: Callable[[int, int], None]
) -> ProgramPrediction:
    try:
        names = sorted(x.name for x in folder.iterdir() if is_capture(x) and not x.name.startswith("."))
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}. Check the path.") from None
    saved = journal.read_journal(folder) if (folder / journal.NAME).exists() else None
    if saved and saved.outcome.measured_on:
        # In a running program a kernel is set up while the one before it runs, and its measured time leaves that out.
        floor_us = min(gpu.dispatch.queued_floor_us, gpu.dispatch.floor_us)
        gpu = replace(gpu, dispatch=replace(gpu.dispatch, floor_us=floor_us, drain_us=0.0))
    if not saved and not names:
        raise InputError(
            f"{folder} is a folder without captures ({SUFFIX}). Pass a .cu, .cuh, .ptx or .cubin file, "
            "or a folder that `warpgauge capture` or `warpgauge run -o` wrote."
        )
    is_script = bool(saved and saved.outcome.is_script)
    with ThreadPoolExecutor(WORKERS) as pool, samplers_for(len(names)) as samplers:
        for module in shared_modules(folder / x for x in names):
            samplers.submit(cache_module, module)  # if that fails, so does loading its captures
        ahead = Lookahead(folder, gpu, budget, samplers, pool, is_script)
        begun = ahead.in_order(saved) if saved else ahead.each_once(names)
        player = _Player(folder, Ledger(gpu, is_script=is_script), begun, lambda done: progress(done, len(names)))
        outcome = player.in_order(saved, set(names)) if saved else player.each_once(names)
        result = totals(player.ledger, outcome, advice, pool)
    if built := " and ".join(sorted(player.foreign)):
        return replace(
            result,
            foreign_arch=built,
            warnings=(Coded("foreign_code", _FOREIGN.format(built=built, gpu=gpu.name)), *result.warnings),
        )
    return result


class _Player:
    def __init__(self, folder: Path, ledger: Ledger, begun: Iterator[Begun], progress: Callable[[int], None]) -> None:
        self._folder = folder
        self.ledger = ledger
        self._begun = begun
        self._progress = progress
        self._done = set[str]()
        self.foreign: set[str] = set()  # the architectures of code that the GPU cannot run

    def in_order(self, saved: journal.Journal, present: set[str]) -> Outcome:
        ledger, warnings = self.ledger, list(saved.outcome.warnings)
        wanted = {x.capture for x in saved.events if isinstance(x, journal.LaunchEvent) and x.capture}
        if missing := sorted(wanted - present):
            raise InputError(f"{self._folder} lacks {listed(missing)}, so its total would be wrong. Copy it again.")
        for event in saved.events:
            if isinstance(event, journal.LibraryEvent):
                (work,) = event.works
                ledger.add_library(event.name, work, (), event.queue)
            elif isinstance(event, journal.LineEvent):
                ledger.line = event.line
            else:
                ledger.add(self._launched(saved, event) if isinstance(event, journal.LaunchEvent) else event)
        if others := sorted(present - wanted):
            warnings.append(
                Coded("captures_left_out", f"These captures are not the program's, and are left out: {listed(others)}.")
            )
        if saved.gpu != ledger.gpu.name:
            warnings.append(
                Coded(
                    "ran_for_other_gpu",
                    f"The program ran for {saved.gpu}. If it chose its grids or kernels by that GPU's properties, "
                    "they are still the same.",
                )
            )
        return replace(saved.outcome, warnings=tuple(warnings))

    def each_once(self, names: list[str]) -> Outcome:
        for name in names:
            launch = (begun := self._next(name)).launch
            history = self.ledger.history(launch.kernel.symbol, launch.kernel.name)
            entry = history.entry(name, launch.blocks, launch.block, lambda: (0,))
            self.ledger.add(Launched(history, entry, LEGACY, False, self._sample(history, entry, name, begun)))
        return Outcome(self._folder.resolve().name, warnings=(_UNORDERED,))

    def _launched(self, saved: journal.Journal, event: journal.LaunchEvent) -> Launched:
        kernel = saved.kernels[event.kernel]
        history = self.ledger.history(event.kernel, kernel.name)
        if not history.entries:
            history.failures += kernel.failures
        entry = enter(history, kernel, event)
        sample = self._sample(history, entry, event.capture, self._next(event.capture)) if event.capture else None
        queue = msgspec.structs.replace(event.queue, in_graph=event.in_graph)
        return Launched(history, entry, queue, event.repeats, sample)

    def _next(self, name: str) -> Begun:
        self._progress(len(self._done - {name}))
        self._done.add(name)
        begun = next(self._begun)
        if not runs_on(arch := begun.launch.kernel.arch, self.ledger.gpu.arch):
            self.foreign.add(arch)
        return begun

    def _sample(self, history: History, entry: Entry, name: str, begun: Begun) -> Sample | None:
        if self.ledger.predict(history, entry, begun.launch, begun.warm, begun.case.result) and entry.own:
            entry.own.capture = str(self._folder / name)
        return entry.own
