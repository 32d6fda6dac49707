"""Progress on standard error, for work that takes more than a moment."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dask.callbacks import Callback
from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn

from spectra.core.scheduling import active_client

FEW_TASKS = 40  # take no time worth showing


@contextmanager
def progress_bars() -> Iterator[None]:
    """A bar for each pass over the data. A cluster's tasks cannot be counted from here, so it gets a moving one."""
    bars = Progress(
        "{task.description}",
        BarColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar = bars.add_task("Working on the cluster", total=None)
    passes = 0

    def start(graph: Any) -> None:
        nonlocal passes
        if len(graph) > FEW_TASKS:
            passes += 1
            bars.reset(bar, total=len(graph), description=f"Pass {passes} over the data")
            bars.start()

    if active_client():
        bars.start()
    try:
        with Callback(start=start, posttask=lambda *_: bars.advance(bar), finish=lambda *_: bars.stop()):
            yield
    finally:
        bars.stop()
