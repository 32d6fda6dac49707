"""The report's figures as files, for papers."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xarray as xr
from matplotlib import font_manager, rc_context

from spectra.core.errors import UsageError
from spectra.io.files import replacing
from spectra.report.abridging import abridged
from spectra.report.figures.drawing import STYLE, draw
from spectra.report.inputs import spare_inputs
from spectra.report.plots import cores, maps, planes
from spectra.report.plots.catalogue import catalogue, usual_plot
from spectra.report.plots.plot import Plot

# Drawn in PNG and PDF where the default font lacks a character. A browser finds its own.
WIDE_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "PingFang SC",
    "Malgun Gothic",
    "Arial Unicode MS",
)


def write_figures(
    results: Any, folder: Path, image_format: str, *, elements: Sequence[str] = (), force: bool = False
) -> list[Path]:
    """`elements` are variables or ratios, for the figures that show some of many."""
    tree, paths = abridged(results), []
    installed = {font.name for font in font_manager.fontManager.ttflist} if image_format != "svg" else set()
    fonts = {"font.family": ["sans-serif", *(font for font in WIDE_FONTS if font in installed)]}
    for name, plot in _figures(tree, elements).items():
        paths.append(folder / f"{name}.{image_format}")
        spare_inputs(tree, paths[-1])
        with replacing(paths[-1], force) as temporary, rc_context(STYLE | fonts), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing" if image_format == "svg" else "$^")
            figure = draw(plot).get_figure(root=True)
            assert figure is not None
            figure.savefig(temporary, format=image_format, dpi=300 if image_format == "png" else 100)
    return paths


def _figures(results: xr.DataTree, elements: Sequence[str]) -> dict[str, Plot]:
    figures: dict[str, Plot] = {}
    for view in catalogue(results):
        if not view.each_is_a_figure:
            figures[view.name] = usual_plot(results, view)
            continue
        for key in [key for key in view.plots if key in elements] or view.plots:
            name = re.sub(r"[^\w.]+", "-", f"{view.name}-{key}".lower())
            while name in figures:
                name += "_"
            figures[name] = view.plots[key]
    return figures | _of_elements(results, elements, figures) if elements else figures


def _of_elements(results: xr.DataTree, elements: Sequence[str], usual: dict[str, Plot]) -> dict[str, Plot]:
    if "table" not in results.children:
        raise UsageError("This run has no table of elements to choose from. Add the stage lines or peaks.")
    names = list(results["table"].dataset["variable"].values)
    for element in elements:
        planes.parsed(element, names)
    plain, chosen = [element for element in elements if element in names], {}
    if "pair" in usual:
        chosen["pair"] = planes.pair(results, x=elements[0], y=elements[1] if len(elements) > 1 else None)
    if "composite" in usual and plain:
        chosen["composite"] = maps.composite(results, elements=plain)
    if "profiles" in usual and plain:
        chosen["profiles"] = cores.profiles(results, elements=plain)
    return chosen
