"""A property that few different values of are found among many hosts, such as their aggregates."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

T = TypeVar("T", bound=Hashable)
Answer = TypeVar("Answer")
_ANSWERS_KEPT = 256
_COLUMNS_KEPT = 48


class Facet(Generic[T]):
    """A question is asked once of each different value, and its answers are kept and spread over the rows."""

    def __init__(self) -> None:
        self.values: list[T] = []
        self.numbers: list[int] = []  # Of each row's value.
        self._number_of: dict[T, int] = {}
        self._index: NDArray[np.intp] | None = None
        self._answers: OrderedDict[Hashable, list[Any]] = OrderedDict()
        self._columns: OrderedDict[Hashable, NDArray[Any]] = OrderedDict()

    @property
    def index(self) -> NDArray[np.intp]:
        if self._index is None:
            self._index = np.array(self.numbers, np.intp)
        return self._index

    def assign(self, row: int, value: T) -> T:
        """Returns the one copy of the value that is kept."""
        number = self._number_of.setdefault(value, len(self.values))
        if number == len(self.values):
            self.values.append(value)
        if self.numbers[row : row + 1] != [number]:
            self.numbers[row : row + 1] = [number]
            self._index = None
            self._columns.clear()
        return self.values[number]

    def column(self, key: Hashable, ask: Callable[[T], Any], dtype: DTypeLike = np.bool_) -> NDArray[Any]:
        """`key` must tell this question from every other."""
        if (column := self._columns.pop(key, None)) is None:
            column = np.array(self.answers(key, ask), dtype)[self.index]
            column.flags.writeable = False
        _keep(self._columns, key, column, _COLUMNS_KEPT)
        return column

    def answers(self, key: Hashable, ask: Callable[[T], Answer]) -> list[Answer]:
        """One for each of `values`."""
        answers = self._answers.pop(key, [])
        answers += map(ask, self.values[len(answers) :])
        _keep(self._answers, key, answers, _ANSWERS_KEPT)
        return answers

    def forget_answers(self) -> None:
        self._answers.clear()
        self._columns.clear()

    def drop_unused(self) -> bool:
        """Once they are many. Says whether the values were numbered anew."""
        if len(self.values) < len(self.numbers) + 100:
            return False
        held = [self.values[number] for number in self.numbers]
        self.values = list(dict.fromkeys(held))
        self._number_of = {value: number for number, value in enumerate(self.values)}
        self.numbers, self._index = [self._number_of[value] for value in held], None
        self.forget_answers()
        return True


def _keep(cache: OrderedDict[Hashable, Any], key: Hashable, value: object, most: int) -> None:
    cache[key] = value
    if len(cache) > most:
        cache.popitem(last=False)
