"""What NumPy lacks, or does slowly."""

import numpy as np


def distinct(values: np.ndarray) -> np.ndarray:
    """As np.unique, whose hash table is many times slower than a sort where most values differ."""
    values = np.sort(values)
    return values[np.concatenate(([True], values[1:] != values[:-1]))[: len(values)]]


def ranges_of(firsts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All the numbers of these ranges, and for each number the index of its range."""
    owner = np.repeat(np.arange(firsts.size), lengths)
    return (firsts - (np.cumsum(lengths) - lengths))[owner] + np.arange(owner.size), owner
