"""The report: one HTML file that opens offline."""

import os
import warnings
from base64 import b64encode
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from jinja2 import Environment, FileSystemLoader
from matplotlib import font_manager, rc_context
from matplotlib.figure import Figure

from spectra.analyses import ANALYSES
from spectra.core.arrays import Array, as_text
from spectra.core.labelled import flags_of, labels_of
from spectra.io.files import replacing
from spectra.report.abridging import abridged
from spectra.report.figures.catalogue import Entry, catalogue
from spectra.report.figures.drawing import COLOURS, SIZE, STYLE
from spectra.report.inputs import spare_inputs
from spectra.report.methods import methods, portable_recipe
from spectra.report.summary import analyses_of, findings, flagged_rows, reasons, title_of, verdicts
from spectra.report.tables import Table, grouping, table_over

MARK = b'<meta name="generator" content="spectra">'
MOST_ROWS, MOST_COLUMNS = 200, 14
MOST_EXPLORED = 3000
# Drawn in PNG and PDF where the default font lacks a character. A browser finds its own.
WIDE_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "PingFang SC",
    "Malgun Gothic",
    "Arial Unicode MS",
)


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
        sections: dict[str, dict[str, list[Any]]] = {}
        for entry in catalogue(tree):
            image = b64encode(_rendered(tree, entry, "svg")).decode()
            sections.setdefault(entry.section, {"figures": [], "tables": []})["figures"].append((entry, image))
        for section, title, table in _tables(tree):
            sections.setdefault(section, {"figures": [], "tables": []})["tables"].append(_spelt_table(title, table))
        paragraph, sources = methods(tree)
        template = Environment(
            loader=FileSystemLoader(Path(__file__).with_name("assets")), autoescape=True
        ).get_template("report.html")
        page = template.render(
            title=path.stem,
            findings=findings(tree),
            sections=sections,
            explorer=_explorer(tree),
            methods=paragraph,
            sources=sources,
            recipe=portable_recipe(tree, path.parent),
        )
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return path


def write_figures(results: Any, folder: Path, image_format: str, *, force: bool = False) -> list[Path]:
    tree, paths = abridged(results), []
    for entry in catalogue(tree):
        paths.append(folder / f"{entry.name}.{image_format}")
        spare_inputs(tree, paths[-1])
        with replacing(paths[-1], force) as temporary:
            temporary.write_bytes(_rendered(tree, entry, image_format))
    return paths


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return MARK in file.read(500)


def _rendered(results: xr.DataTree, entry: Entry, image_format: str) -> bytes:
    installed = {font.name for font in font_manager.fontManager.ttflist} if image_format != "svg" else set()
    fonts = {"font.family": ["sans-serif", *(font for font in WIDE_FONTS if font in installed)]}
    with rc_context(STYLE | fonts), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing" if image_format == "svg" else "$^")
        figure = Figure(SIZE, layout="constrained" if entry.names_on_axes else None)
        ax = figure.add_subplot()
        if not entry.names_on_axes:
            figure.subplots_adjust(0.135, 0.13, 0.76, 0.94)
        entry.draw(results, ax)
        if not entry.names_on_axes and not ax.get_legend():
            figure.subplots_adjust(right=0.95)
        image = BytesIO()
        figure.savefig(image, format=image_format, dpi=300 if image_format == "png" else 100)
    return image.getvalue()


def _tables(results: xr.DataTree) -> Iterator[tuple[str, str, Table]]:
    if "pca" in results.children:
        judged, rows = verdicts(results), flagged_rows(results)
        if len(rows):
            flagged = {name: judged[name].values[rows] for name in ("sample", "status", "t2", "q")}
            yield "Principal components", "Flagged samples", flagged | {"cause": reasons(results)[rows]}
        yield (
            "Principal components",
            "Components",
            _chosen(results["pca"].dataset, "component", ["explained_variance"]),
        )
    for name, group in analyses_of(results).items():
        for dim, wanted in ANALYSES.find(group.attrs["analysis"]).tables.items():
            table = _chosen(group, dim, wanted)
            if dim == "sample" and "cross_validated" in group:  # the unknowns first
                table = {
                    key: values[np.argsort(group["cross_validated"].values, kind="stable")]
                    for key, values in table.items()
                }
            if len(table) > 1:
                yield title_of(name), f"By {dim}", table


def _chosen(group: xr.Dataset, dim: str, wanted: list[str] | None) -> Table:
    table = table_over(group, dim)
    if wanted is None:
        return table
    return {
        key: values
        for start in [dim, *wanted]
        for key, values in table.items()
        if key == start or (start != dim and key.startswith(start))
    }


def _spelt_table(title: str, table: Table) -> dict[str, Any]:
    names = list(table)[:MOST_COLUMNS]
    count = len(table[names[0]])
    rows = list(zip(*(_spelt(table[name][:MOST_ROWS], 4) for name in names), strict=True))
    return {
        "title": title,
        "names": [name.replace("_", " ") for name in names],
        "rows": rows,
        "count": count,
        "cut": count > MOST_ROWS or len(table) > MOST_COLUMNS,
    }


def _spelt(values: Array, digits: int) -> list[str]:
    if values.dtype.kind == "f":
        return ["" if np.isnan(value) else f"{value:.{digits}g}" for value in values]
    return ["yes" if value else "no" for value in values] if values.dtype == bool else list(as_text(values))


def _explorer(results: xr.DataTree) -> dict[str, Any] | None:
    """The scores and labels that the page's script draws. Of many samples: the worst, and an even spread."""
    if "pca" not in results.children:
        return None
    pca, samples = results["pca"].dataset, results["samples"].dataset
    count = len(pca["sample"].values)
    rows = np.union1d(np.arange(0, count, count // MOST_EXPLORED + 1), pca["worst_row"].values)
    rows = rows[np.isfinite(pca["scores"].values[rows, 0])]
    flags = {name: values for name, values in flags_of(samples).items() if values.ndim == 1}
    columns = {
        name: values
        for name, values in (flags | labels_of(samples)).items()
        if not name.startswith(("sample", "checksum")) or name == "sample_name"
    }
    columns["status"] = verdicts(results)["status"].values
    for name, group in analyses_of(results).items():
        if verdict := next((key for key in ("predicted", "label") if key in group), None):
            columns[name] = group[verdict].values
    shown = {name: _spelt(values[rows], 6) for name, values in list(columns.items())[-40:]}
    groups = grouping(results)
    return {
        "names": list(as_text(pca["sample"].values[rows])),
        "scores": [[float(f"{value:.4g}") for value in component] for component in pca["scores"].values[rows, :10].T],
        "shares": [f"{share:.1%}" for share in pca["explained_variance_ratio"].values[:10]],
        "columns": [[name, cells] for name, cells in shown.items() if len(set(cells)) > 1 or name == "status"],
        "colour": groups[0] if groups else "status",
        "palette": COLOURS,
        "total": results.attrs["totals"]["samples"],
    }
