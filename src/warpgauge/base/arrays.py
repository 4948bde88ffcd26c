"""What NumPy lacks, or does slowly."""

import numpy as np


def distinct(values: np.ndarray) -> np.ndarray:
    """As np.unique, whose hash table is many times slower than a sort where most values differ."""
    values = np.sort(values)
    return values[np.concatenate(([True], values[1:] != values[:-1]))[: len(values)]]
