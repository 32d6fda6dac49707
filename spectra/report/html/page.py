"""The report: one HTML file that opens offline."""

import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from jinja2 import Environment, FileSystemLoader
from plotly.offline import get_plotlyjs

from spectra.io.files import replacing
from spectra.report.abridging import abridged
from spectra.report.html.listings import linked_findings, listings, printed_verdicts, spelt
from spectra.report.html.packing import Packer
from spectra.report.inputs import spare_inputs
from spectra.report.methods import methods, portable_recipe, way_to_repeat
from spectra.report.plots.catalogue import BY_SAMPLE, SAMPLE, View, catalogue
from spectra.report.plots.plot import COLOURS
from spectra.report.samples import Column, names_of, row_of_most_interest, sample_columns

MARK = b'<meta name="generator" content="spectra">'


def write_report(results: Any, path: str | os.PathLike[str], *, force: bool = False) -> Path:
    """Write the report, one HTML file that opens offline.

    Parameters
    ----------
    results : DataTree or path
    path : path
    force : bool, default False
        An earlier report is always replaced, and any other file only with this.
    """
    tree, path = abridged(results), Path(path)
    spare_inputs(tree, path)
    with replacing(path, force or _is_report(path)) as temporary:
        views, columns = catalogue(tree), sample_columns(tree)
        sections: dict[str, dict[str, list[Any]]] = defaultdict(lambda: {"views": [], "listings": []})
        for view in views:
            sections[view.section]["views"].append(view)
        for section, listing in listings(tree):
            sections[section]["listings"].append(listing)
        paragraph, sources = methods(tree)
        environment = Environment(loader=FileSystemLoader(Path(__file__).with_name("assets")), autoescape=True)
        pieces = environment.get_template("report.html").generate(
            title=path.stem,
            findings=linked_findings(tree),
            of_sample=sections.pop(SAMPLE, {"views": []})["views"],
            sections=sections,
            printed=printed_verdicts(tree, columns),
            shares=_shares(tree),
            methods=paragraph,
            sources=sources,
            repeating=way_to_repeat(tree, path.parent),
            recipe=portable_recipe(tree, path.parent),
            data=_data(tree, views, columns),
            library=get_plotlyjs,
        )
        with temporary.open("w", encoding="utf-8", errors="replace") as file:
            file.writelines(pieces)
    return path


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return MARK in file.read(500)


def _shares(results: xr.DataTree) -> list[str]:
    """What the page leaves out of a large set."""
    total, notes = results.attrs["totals"]["samples"], []
    traces = results["traces"].sizes["trace"] if "traces" in results.children else total
    for count, what in [
        (results["samples"].sizes["sample"], "The table and plots hold"),
        (traces, "Spectra are kept for"),
    ]:
        if count < total:
            notes.append(
                f"{what} {count:,} of {total:,} samples ({100 * count / total:.2g} %): the worst, and an even spread."
            )
    return notes


def _data(results: xr.DataTree, views: list[View], columns: list[Column]) -> str:
    packer = Packer()
    data = {
        "names": names_of(results).tolist(),
        "columns": [_column(packer, column) for column in columns],
        "views": [_view(packer, view) for view in views],
        "first": row_of_most_interest(results),
        "palette": COLOURS,
        "arrays": packer.arrays,
    }
    return json.dumps(data, separators=(",", ":")).replace("<", r"\u003c")  # so no name can end the script


def _column(packer: Packer, column: Column) -> dict[str, Any]:
    about = {"name": column.name, "kind": column.kind}
    if column.values.dtype.kind in "fiu":
        is_figure = column.kind != "label" and column.values.dtype.kind == "f"
        return about | {"values": packer.pack(column.values.astype(np.float32) if is_figure else column.values)}
    codes, levels = pd.factorize(np.array(spelt(column.values), object))
    return about | {"values": packer.pack(codes), "levels": levels.tolist()}


def _view(packer: Packer, view: View) -> dict[str, Any]:
    return {
        "name": view.name,
        "menu": view.menu,
        "follows": view.menu == BY_SAMPLE,
        "optional": view.may_lack_samples,
        "choice": packer.pack(next(iter(view.plots.values())).choice),
        "plots": packer.pack(view.plots),
    }
