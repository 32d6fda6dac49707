"""The runs on a control chart, carried from one `apply` to the next."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np
import xarray as xr

from spectra.core.arrays import as_text
from spectra.core.engine import first_marked, picked
from spectra.core.errors import UsageError
from spectra.core.labelled import labels_of, over
from spectra.io.results import read_results
from spectra.report.summary import verdicts

MOST_HISTORY = 100_000


def identity(model: xr.DataTree) -> str:
    return sha256(model["pca"].dataset["loadings"].values.tobytes()).hexdigest()[:16]


def history_of(results: xr.DataTree, origin: str) -> xr.Dataset:
    """The last runs of one results file, in chart order."""
    chart, labels = verdicts(results), labels_of(results["samples"])
    count = chart.sizes["sample"]
    columns = {name: chart[name].data for name in ("t2", "q", "status", "position") if name in chart}
    columns["order"] = chart["order"].data if chart.attrs.get("order") else labels.get("date")
    columns |= {"name": labels["sample"], "checksum": labels.get("checksum")}
    if "position" in columns:
        rows = first_marked(columns["position"] >= count - MOST_HISTORY, MOST_HISTORY)[0]
    else:
        rows = np.arange(max(count - MOST_HISTORY, 0), count)
    runs = picked(xr.Dataset(over("sample", **{key: one for key, one in columns.items() if one is not None})), rows)
    runs = runs.sortby("position") if "position" in runs else runs
    blank = np.full(len(rows), "", object)
    words = {key: as_text(runs[key].values) if key in runs else blank for key in ("name", "order", "checksum")}
    figures = {key: runs[key].values for key in ("t2", "q", "status")}
    limits = {key: chart[key].variable for key in ("confidence", "t2_limit_new", "q_limit_new")}
    return xr.Dataset(over("run", **words, origin=blank + origin, **figures) | limits)


def earlier_history(path: Path, model: xr.DataTree) -> xr.Dataset:
    earlier = read_results(path)
    if earlier.attrs.get("model", "pca" in earlier.children and identity(earlier)) != identity(model):
        raise UsageError(f"{path} comes from another model, so its charts cannot be extended. Leave out --history.")
    history = earlier["history"].to_dataset() if "history" in earlier.children else history_of(earlier, "model")
    return history.assign(origin=history["origin"].where(history["origin"] != "new", "earlier"))


def joined(histories: Sequence[xr.Dataset]) -> xr.Dataset:
    """A run that was scored twice counts once, at its last place."""
    columns = [name for name, one in histories[0].data_vars.items() if one.dims == ("run",)]
    runs = {str(name): np.concatenate([history[name].values for history in histories]) for name in columns}
    last = {key: row for row, key in enumerate(zip(runs["name"], runs["checksum"], strict=True))}
    rows = np.sort(list(last.values()))[-MOST_HISTORY:]
    return histories[-1].drop_dims("run").assign(over("run", **{name: one[rows] for name, one in runs.items()}))
