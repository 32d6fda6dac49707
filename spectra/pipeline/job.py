"""What every command that reads data shares: its options, its input and its output."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import xarray as xr

from spectra.core.axis import Axis
from spectra.core.errors import UsageError
from spectra.core.memory import Budget
from spectra.io.combine.measurements import Measurements
from spectra.io.files import require_writable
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

    def open(self, model: Axis | None = None) -> Measurements:
        options = self.recipe.input
        options.paths = inputs = as_strings(options.paths) if self.given is None else []
        if not inputs and self.given is None:
            raise UsageError("Name the input: a file, a folder or a pattern, here or under input.paths in the recipe.")
        self._protect([*inputs, options.samples, self.recipe.path, *self.also_read])
        if self.output:
            require_writable(self.output, self.force)
        check_workers(inputs)
        measurements = open_measurements(options, self.skip_bad, self.budget, model, self.given)
        self._protect([*measurements.paths, *measurements.skipped])
        if measurements.signals:
            options.signal = measurements.signals[0] if len(measurements.signals) == 1 else list(measurements.signals)
        return measurements

    def save(self, results: xr.DataTree) -> None:
        if self.output:
            write_tree(self.output, results, self.force)

    def _protect(self, inputs: list[str | Path | None]) -> None:
        if self.output and self.output.exists():
            output = self.output.stat()
            for path in filter(None, inputs):
                try:
                    is_output = os.path.samestat(os.stat(path), output)
                except OSError:  # a pattern, or a skipped spectrum's name
                    continue
                if is_output:
                    raise UsageError(f"{self.output} is an input, and is never replaced. Name another output.")
