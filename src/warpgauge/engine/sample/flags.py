"""Tells whether blocks can steer later ones through memory, as by a flag that says that a search has ended."""

from collections.abc import Iterable

from warpgauge.engine.emulate.builder import constant_word
from warpgauge.engine.emulate.environment import Environment
from warpgauge.engine.emulate.microop import Row
from warpgauge.engine.emulate.program import program_of
from warpgauge.engine.emulate.slicing import Evaluation
from warpgauge.engine.emulate.variation import variation_of
from warpgauge.launch.records import REGION_BITS, Launch


def has_flags(launch: Launch, sms: int) -> bool:
    """Whether the kernel writes to a buffer that it reads flags from. One that waits for them has other treatment."""
    program = program_of(launch.kernel, Evaluation.STEERING)
    is_ordinary = not (program.meets_cluster or program.has_pipeline or program.counts_blocks)
    if not program.reads_global or not is_ordinary or any(loop.polls_other_blocks for loop in program.loops):
        return False
    varies = variation_of(program)
    if not varies.flag_pointers:
        return False
    environment = Environment(launch, sms)
    return not _pointers(environment, varies.flag_pointers).isdisjoint(_pointers(environment, varies.written_pointers))


def _pointers(environment: Environment, words: Iterable[Row]) -> set[int]:
    """The addresses in the launch's buffers that these words of constant memory are the low halves of."""
    found = set()
    for bank, offset in filter(None, map(constant_word, words)):
        if bank in environment.banks and not offset % 8:
            address = int.from_bytes(environment.banks[bank][offset : offset + 8], "little")
            if 0 < address >> REGION_BITS <= len(environment.launch.buffers):
                found.add(address)
    return found
