"""What every command that reads data shares: its options, its input, and the groups that describe the samples."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import spectra
from spectra.core.arrays import texts
from spectra.core.axis import Axis
from spectra.core.block import Block
from spectra.core.errors import UsageError
from spectra.core.group import Group
from spectra.core.memory import Budget
from spectra.io.combine.samples import Dataset
from spectra.io.files import require_writable
from spectra.io.read import as_strings, open_dataset
from spectra.io.results import FORMAT_VERSION, new_file, write_group
from spectra.pipeline.cluster import check_workers
from spectra.pipeline.recipe import Recipe

LIBRARIES = ("numpy", "scipy", "numba", "dask", "h5py", "pandas", "sklearn")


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

    def open(self, model: Axis | None = None) -> Dataset:
        options = self.recipe.input
        inputs = as_strings(options.paths)
        if not inputs:
            raise UsageError("Name the input: a file, a folder or a pattern, here or under input.paths in the recipe.")
        self._protect([*inputs, options.samples, self.recipe.path, *self.also_read])
        if self.output:
            require_writable(self.output, self.force)
        check_workers(inputs)
        dataset = open_dataset(options, self.skip_bad, self.budget, model)
        self._protect([*dataset.paths, *dataset.skipped])
        if dataset.signals:
            options.signal = dataset.signals[0] if len(dataset.signals) == 1 else list(dataset.signals)
        return dataset

    def save(self, results: Group) -> None:
        if self.output:
            with new_file(self.output, self.force) as file:
                write_group(file, results)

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


def root_group(kind: str, recipe: str, dataset: Dataset) -> Group:
    versions = {"spectra": spectra.__version__, "python": sys.version.split()[0]}
    versions |= {name: sys.modules[name].__version__ for name in LIBRARIES if name in sys.modules}
    about = {"kind": kind, "technique": dataset.labels.technique, "formats": ", ".join(dataset.formats)}
    return Group(
        format_version=FORMAT_VERSION,
        recipe=recipe,
        **about,
        **{f"{name}_version": number for name, number in versions.items()},
    )


def samples_group(dataset: Dataset, judged: Block) -> Group:
    """`judged` has every coordinate that reading and the stages gave."""
    coords = {name: values for name, values in judged.coords.items() if name not in ("t2", "q")}
    group = Group(notes="\n".join(dataset.notes)).add_coords(coords).add("in_reference", "sample", judged.reference)
    if dataset.skipped:
        group.add_all("skipped", skipped_file=texts(dataset.skipped), skipped_reason=texts(dataset.skipped.values()))
    return group


def table_group(table: Block) -> Group:
    group = Group(units=table.units).add("values", "sample variable", table.values, units=table.units)
    group.add("sample", "sample", table.names).add_axis(table.axis).add_all("sample variable", **table.cells)
    return group.add("missing", "variable", np.isnan(table.values).sum(axis=0))
