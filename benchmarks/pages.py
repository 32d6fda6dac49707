"""The report: its size, the time to write it, and the time until it answers in Chromium."""

import sys
import time
from pathlib import Path

from timing import HERE, WORK, arguments_of, best, command, heading, peak_memory, python, row, workload

PLAIN = {"preprocess": [{"snip": {"half_window": 24, "smooth": False}}], "pca": {"components": 10}}
CASES = {
    "spectra": ("300 spectra, with line fits", ("xrf-h5", 300), {"preprocess": ["crop", "lines", "scale"]}),
    "gc": ("100 GC runs of 45,000 points", ("gc-csv", 100, 45_000), {}),
    "million": ("A million spectra", ("xrf-h5", 1_000_000), PLAIN),
}


def pages(only: list[str]) -> None:
    heading("The report", "Results", "MB", "To write, s", "Until it answers, s", "Until all is drawn, s")
    for key, (name, source, recipe) in CASES.items():
        if key in only or not only:
            command("run", workload(*source), recipe)()
            [seconds] = best(python("-m", "spectra", "report", "out.h5"))
            row(name, (WORK / "out.html").stat().st_size / 1e6, seconds, *opening(WORK / "out.html"))
    if "memory" in only or not only:
        heading("4,000,000 spectra of 32 channels, `--memory-limit 400MB`", "Report", "Peak memory, MB")
        recipe = {"preprocess": [], "pca": {"components": 10}}
        without = arguments_of("run", workload("xrf-h5", 4_000_000, 32), recipe, "--memory-limit", "400MB")
        for name, arguments in [("without", without), ("with", [word for word in without if word != "--no-report"])]:
            row(name, round(peak_memory(*arguments) / 1e6))


def opening(page: Path) -> tuple[float, float]:
    """It answers once it has loaded: the summary and table are there, and the nearest plots are drawn first."""
    sys.path.append(str(HERE.parent))
    from tests.report.browser import chromium

    with chromium() as reader:
        reader.driver.get("about:blank")
        start = time.perf_counter()
        reader.driver.get(page.as_uri())
        loaded = time.perf_counter() - start
        reader.settled()
        return loaded, time.perf_counter() - start
