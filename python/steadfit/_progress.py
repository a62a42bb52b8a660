"""A progress bar that appears only when a call runs long."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

Progress = Callable[[float], None]

_QUIET_SECONDS = 2.0
_WITH_TOTAL = "{desc}: {percentage:3.0f}%|{bar}| {remaining} left"
_WITHOUT_TOTAL = "{desc}: {n:,.0f} done"


@contextmanager
def progress_bar(description: str, total: float | None) -> Iterator[Progress]:
    """Yield a callable that takes the work done so far, out of `total` if that is known."""
    started = time.monotonic()
    bar: Any = None

    def report(done: float) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(min(done, total or done) - bar.n)
        elif time.monotonic() - started >= _QUIET_SECONDS:
            from tqdm.auto import tqdm  # Importing it takes longer than most calls.

            layout = _WITH_TOTAL if total else _WITHOUT_TOTAL
            bar = tqdm(desc=description, total=total, initial=done, leave=False, bar_format=layout)
            stack.callback(bar.close)

    with ExitStack() as stack:
        yield report
