"""The runs on a control chart, carried from one `apply` to the next."""

from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from spectra.analyses.ordering import sortable
from spectra.core.arrays import Array, as_text
from spectra.core.engine import first_marked, picked
from spectra.core.errors import SpectraError, UsageError
from spectra.core.labelled import labels_of, over
from spectra.decomposition.noise import as_judged
from spectra.io.results import read_results
from spectra.report.summary import verdicts

MOST_HISTORY = 100_000


def identity(model: xr.DataTree) -> str:
    return sha256(model["pca"].dataset["loadings"].values.tobytes()).hexdigest()[:16]


def history_of(results: xr.DataTree, origin: str) -> xr.Dataset:
    """The last runs of one results file, in chart order."""
    chart, labels = verdicts(results), labels_of(results["samples"])
    count = chart.sizes["sample"]
    columns = {name: chart[name].data for name in ("status", "position") if name in chart}
    columns |= {name: as_judged(chart, name).data for name in ("t2", "q")}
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
    """Each run once, as it was last scored, and in the order of the dates where there are any."""
    columns = [str(name) for name, one in histories[0].data_vars.items() if one.dims == ("run",)]
    frames = [history[columns].to_pandas().assign(part=part) for part, history in enumerate(histories)]
    runs = pd.concat(frames, ignore_index=True)
    runs = _by_date(runs.drop(_scored_again(runs))).tail(MOST_HISTORY)
    arrays = {name: runs[name].to_numpy(histories[-1][name].dtype) for name in columns}
    return histories[-1].drop_dims("run").assign(over("run", **arrays))


def _scored_again(runs: pd.DataFrame) -> Array:
    """A run is known by its name and its figures: checksums are optional, and a log's changes as the log grows."""
    ranked = runs.sort_values(["name", "t2"], kind="stable")
    one, other = ranked[:-1].reset_index(), ranked[1:].reset_index()
    same = (one["name"] == other["name"]) & (one["part"] != other["part"])
    same &= np.isclose(one[["t2", "q"]], other[["t2", "q"]], rtol=1e-4, equal_nan=True).all(axis=1)
    same &= (one["order"] == other["order"]) | (one["order"] == "") | (other["order"] == "")
    return np.asarray(np.minimum(one["index"], other["index"])[same])


def _by_date(runs: pd.DataFrame) -> pd.DataFrame:
    """Runs without a date keep their places."""
    rows, dated = np.arange(len(runs)), (runs["order"] != "").to_numpy()
    with suppress(SpectraError):  # they are numbers, which each batch may count afresh
        dates = sortable(runs["order"].to_numpy(object)[dated], "order")
        rows[dated] = rows[dated][np.argsort(dates, kind="stable")]
    return runs.iloc[rows]
