"""What every command that reads data shares: its options, its input and its output."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISDIR
from typing import Any

import xarray as xr

from spectra.core.axis import Axis
from spectra.core.errors import UsageError
from spectra.core.memory import Budget
from spectra.io.combine.measurements import Measurements
from spectra.io.damage import changed
from spectra.io.files import input_spared, is_among, replacing, require_writable
from spectra.io.read import as_strings, open_measurements
from spectra.io.results import write_tree
from spectra.pipeline.cluster import check_workers
from spectra.pipeline.recipe import Recipe


@dataclass
class Job:
    recipe: Recipe
    output: Path | None = None
    force: bool = False
    skip_bad: bool = False
    budget: Budget = field(default_factory=Budget)
    scratch: Path | None = None
    resume: bool = False
    also_read: list[Path] = field(default_factory=list)  # files besides the data, which the output must not replace
    given: Any = None  # an array or a DataFrame, in place of the recipe's paths
    stamps: dict[str, Any] = field(default_factory=dict)  # of every file that was opened

    def open(self, model: Axis | None = None) -> Measurements:
        options = self.recipe.input
        options.paths = inputs = as_strings(options.paths) if self.given is None else []
        if not inputs and self.given is None:
            raise UsageError("Name the input: a file, a folder or a pattern, here or under input.paths in the recipe.")
        self._protect([*inputs, options.samples, self.recipe.path, *self.also_read])
        if self.output:
            require_writable(self.output, self.force, by_results=True)
        check_workers(inputs)
        measurements = open_measurements(options, self.skip_bad, self.budget, model, self.given)
        self._protect([*measurements.paths, *measurements.skipped])
        self.stamps = {path: _stamp(path) for path in [*measurements.paths, options.samples] if path}
        measurements.hold_packed(self.budget)  # after the stamps, so that a change meanwhile is noticed
        if measurements.signals:
            options.signal = measurements.signals[0] if len(measurements.signals) == 1 else list(measurements.signals)
        return measurements

    def save(self, results: xr.DataTree) -> None:
        if self.output:
            with self.writing(results=True) as path:
                write_tree(path, results)
        else:
            self.require_unchanged()

    @contextmanager
    def writing(self, *, results: bool = False) -> Iterator[Path]:
        assert self.output
        with replacing(self.output, self.force, by_results=results) as temporary:
            yield temporary
            self.require_unchanged()

    def require_unchanged(self) -> None:
        for path, stamp in self.stamps.items():
            if _stamp(path) != stamp:
                raise changed(path)

    def _protect(self, inputs: list[str | Path | None]) -> None:
        if self.output and is_among(self.output, inputs):
            raise input_spared(self.output)


def _stamp(path: str) -> list[tuple[int, int]]:
    try:
        own = os.stat(path)
        files = map(os.stat, sorted(map(str, Path(path).rglob("*")))) if S_ISDIR(own.st_mode) else [own]
        return [(found.st_size, found.st_mtime_ns) for found in files]
    except OSError:
        return []
