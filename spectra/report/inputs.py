"""The files that a run read, which no report or export may replace."""

from pathlib import Path

import pandas as pd
import xarray as xr
import yaml

from spectra.core.engine import slabs
from spectra.core.labelled import labels_of
from spectra.io.files import input_spared, is_among


def is_input(results: xr.DataTree, path: Path) -> bool:
    """The name is enough, since the study's folder may have moved."""
    given = yaml.safe_load(results.attrs["recipe"])["input"]
    files = [*given["paths"], given.get("samples", "")]
    for name, values in labels_of(results["samples"]).items():
        if name.startswith("file"):
            files += {str(file) for _, (part,) in slabs(values) for file in pd.unique(part)}
    return path.name.casefold() in {Path(file).name.casefold() for file in files} or is_among(path, files)


def spare_inputs(results: xr.DataTree, *outputs: Path) -> None:
    for path in outputs:
        if path.is_file() and is_input(results, path):
            raise input_spared(path)


def default_output(file: Path, results: xr.DataTree, suffix: str) -> Path:
    path = file.with_suffix(suffix)
    return path.with_stem(f"{path.stem}-results") if is_input(results, path) else path
