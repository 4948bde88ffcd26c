"""Writes LLVM functions from Python expressions.

`a + 1` on a `Value` appends an instruction to its function. A scalar beside a vector is broadcast, so one formula
serves for a warp's lanes and for a value that they share. Integers are unsigned unless a method says otherwise.
"""
