"""A bounded queue from one thread to another."""

import threading
from collections import deque
from typing import Generic, TypeVar

T = TypeVar("T")


class Backlog(Generic[T]):
    """When it is full, the oldest item is dropped and counted."""

    def __init__(self, most: int) -> None:
        self.dropped = 0
        self._items: deque[T] = deque(maxlen=most)
        self._changed = threading.Condition(threading.Lock())
        self._ended = False

    def __len__(self) -> int:
        return len(self._items)

    def put(self, item: T) -> bool:
        """Returns False, and keeps nothing, once it has ended."""
        with self._changed:
            if not self._ended:
                self.dropped += len(self._items) == self._items.maxlen
                self._items.append(item)
                self._changed.notify()
            return not self._ended

    def drain(self, *, wait: bool = False) -> list[T]:
        """Takes all items. With `wait`, it returns none only once it has ended."""
        with self._changed:
            while wait and not (self._items or self._ended):
                self._changed.wait()
            items = list(self._items)
            self._items.clear()
        return items

    def end(self, *, discard: bool = False) -> None:
        with self._changed:
            self._ended = True
            if discard:
                self._items.clear()
            self._changed.notify()
