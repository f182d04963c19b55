"""Which of each host's devices are free, for the classes whose positions are known."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


class Vacancies:
    """A matrix for each class. A row is a host, and its entries follow `Layout.wired`."""

    def __init__(self) -> None:
        self._free: dict[str, NDArray[np.bool_]] = {}

    def knows(self, resource_class: str) -> bool:
        return resource_class in self._free

    def write(self, row: int, resource_class: str, free: Sequence[bool]) -> None:
        matrix = self._free.get(resource_class, _NONE)
        rows, width = matrix.shape
        if row >= rows or len(free) > width:
            growth = (0, row + 64 if row >= rows else 0), (0, max(0, len(free) - width))
            matrix = self._free[resource_class] = np.pad(matrix, growth)
        matrix[row, : len(free)] = free

    def among(
        self, rows: NDArray[np.intp], resource_class: str, usable: Sequence[bool]
    ) -> NDArray[np.float32]:
        if not usable or not len(rows):
            return np.zeros((len(rows), len(usable)), np.float32)
        free = self._free[resource_class][:, : len(usable)].take(rows, axis=0)
        return np.multiply(free, usable, dtype=np.float32)


_NONE = np.zeros((0, 0), np.bool_)
