"""Progress bars on standard error, for a run that turns out long, and only in a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from affectd.common.progress import DELAY_S

T = TypeVar("T")


def progress(
    items: Iterable[T],
    unit: str,
    total: float | None = None,
    at: Callable[[T], float] | None = None,
) -> Iterator[T]:
    """Yields the items under a progress bar. `at` gives an item's position; the default counts."""
    if not sys.stderr.isatty():
        yield from items
        return
    from tqdm import tqdm

    with tqdm(total=total and int(total) + 1, unit=unit, delay=DELAY_S, leave=False) as bar:
        for item in items:
            bar.update(int(at(item)) - bar.n if at else 1)
            yield item


def bars_hidden() -> AbstractContextManager[None]:
    """Hides the progress bars while a line is printed."""
    tqdm = sys.modules.get("tqdm")
    return tqdm.tqdm.external_write_mode() if tqdm else nullcontext()
