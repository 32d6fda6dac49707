"""Measuring side by side, and printing the rows of a Markdown table."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import yaml

HERE = Path(__file__).parent
SHARED = HERE.parents[1] / "shared"
WORK = Path(os.environ.get("SPECTRA_BENCH_DIR", HERE.parent / "out" / "bench"))
LONG_SECONDS = 8  # beyond which a job is timed only once


def best(*jobs: Callable[[], Any], rounds: int = 3) -> list[float]:
    """The least wall time of each job. They take turns, so that a slow spell of the machine hits all."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, own in zip(jobs, times, strict=True):
            if not own or min(own) < LONG_SECONDS:
                start = time.perf_counter()
                job()
                own.append(time.perf_counter() - start)
    return list(map(min, times))


def python(*arguments: object, **options: Any) -> Callable[[], Any]:
    return lambda: subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL, cwd=WORK, **options
    )


def arguments_of(verb: str, source: Path, recipe: dict[str, Any] | None, *options: object) -> list[str]:
    """Of a `spectra` command that writes out.h5, or array.h5, without a report."""
    output = "array.h5" if verb == "convert" else "out.h5"
    words = ["-m", "spectra", verb, source, "-o", output, "--force", *options, *["--no-report"] * (verb == "run")]
    if recipe is not None:
        path = WORK / f"recipe{abs(hash(str(recipe)))}.yaml"
        path.write_text(yaml.safe_dump(recipe), encoding="utf-8")
        words += ["-c", path]
    return list(map(str, words))


def command(verb: str, source: Path, recipe: dict[str, Any] | None = None, *options: object) -> Callable[[], Any]:
    return python(*arguments_of(verb, source, recipe, *options))


def peak_memory(*arguments: object) -> float:
    """The most resident bytes of a Python process and its children together, mapped files included."""
    process, peak = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, cwd=WORK), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
        time.sleep(0.02)
    assert process.returncode == 0
    return peak


def workload(kind: str, samples: int, channels: int = 2048, seed: int = 11) -> Path:
    path = WORK / f"{kind}-{samples}-{channels}-{seed}{'.h5' * (kind == 'xrf-h5')}"
    if not path.exists():
        python(
            SHARED / "bench/workloads.py", kind, path, "--samples", samples, "--channels", channels, "--seed", seed
        )()
    return path


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def compare(name: str, ours: Callable[[], Any], peer: Callable[[], Any], *notes: object) -> None:
    mine, theirs = best(ours, peer)
    row(name, mine, theirs, f"{theirs / mine:.1f}x", *notes)
