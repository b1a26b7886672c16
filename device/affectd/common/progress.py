"""A progress bar on standard error, for a run that turns out long, and only in a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

DELAY_S = 1.0
_FORMAT = "{percentage:3.0f}%|{bar}| {elapsed} so far, about {remaining} to go"


@contextmanager
def progress_bar() -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share that is done. Log lines appear above the bar."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda _: None
        return
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    bar = tqdm(
        total=1.0, bar_format=_FORMAT, delay=DELAY_S, leave=False, miniters=0, smoothing=0.05
    )

    def show(share: float) -> None:
        bar.update(share - bar.n)

    with bar, logging_redirect_tqdm():
        yield show
