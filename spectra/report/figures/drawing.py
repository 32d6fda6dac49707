"""Drawing a `Plot` with matplotlib."""

from collections.abc import Callable
from dataclasses import replace
from functools import singledispatch, wraps
from inspect import Parameter, signature
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from spectra.core.arrays import Array
from spectra.decomposition.limits import ellipse
from spectra.report.abridging import abridged
from spectra.report.figures.labels import name_points, name_ticks, plain
from spectra.report.plots.naming import shortened
from spectra.report.plots.plot import (
    GREY,
    Areas,
    Bars,
    Curve,
    Grid,
    Labels,
    Layer,
    Plot,
    Points,
    Rule,
    Scale,
    colour_of,
)

SIZE = (6.4, 4.0)
STYLE: dict[str, Any] = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 8),
    "axes.formatter.useoffset": False,
    "axes.formatter.min_exponent": 5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "svg.fonttype": "none",  # text stays text, in whatever script
    "pdf.fonttype": 42,
}
MARKERS = {"circle": "o", "square": "s", "triangle-up": "^", "diamond": "D", "triangle-down": "v", "cross": "P"}
MARKERS |= {"pentagon": "p", "star": "*", "x": "X", "ring": "o"}
POINTS_PER_PIXEL = 0.75
LEGEND_ROWS = 18


def figure(prepare: Callable[..., Plot]) -> Callable[..., Axes]:
    """A function that takes results in any form and an optional `ax`, draws what `prepare` gives, and returns `ax`."""

    @wraps(prepare)
    def drawn(results: Any, ax: Axes | None = None, **options: Any) -> Axes:
        return draw(prepare(abridged(results), **options), ax)

    results, *options = signature(prepare).parameters.values()
    parameters = [results, Parameter("ax", Parameter.POSITIONAL_OR_KEYWORD, default=None), *options]
    drawn.__signature__ = signature(drawn, follow_wrapped=False).replace(parameters=parameters)  # type: ignore[attr-defined]
    return drawn


def draw(plot: Plot, ax: Axes | None = None) -> Axes:
    with rc_context(STYLE):  # type: ignore[arg-type]
        ax = ax or Figure((SIZE[0], max(SIZE[1], 0.95 * len(plot.y))), layout="constrained").add_subplot()
        panels = _panels(ax, plot.y)
        for panel, scale in zip(panels, plot.y, strict=True):
            panel.set(xscale="log" if plot.x.log else "linear", yscale="log" if scale.log else "linear")
        for layer in _composed(plot.layers):
            _draw(layer, panels[layer.panel])
        for panel, scale in zip(panels, plot.y, strict=True):
            _set_scale(panel, "y", scale)
            if len(panels) > 1:
                panel.set_ylabel(panel.get_ylabel().replace(" (", "\n("))
            panel.set_aspect(plot.aspect or "auto")
        _set_scale(panels[-1], "x", plot.x)
        for layer in plot.layers:
            if isinstance(layer, Labels):
                name_points(panels[layer.panel], layer)
        ax.set_title(plain(shortened([plot.title], 70)[0]), fontsize=10, loc="right")
        _legend(ax, plot)
        if plot.bare:
            ax.set_axis_off()
    return ax


def _panels(ax: Axes, scales: list[Scale]) -> list[Axes]:
    """Several lie within `ax`, one above another."""
    if len(scales) == 1:
        return [ax]
    ax.set_axis_off()
    heights = np.array([scale.share for scale in scales]) / sum(scale.share for scale in scales)
    panels: list[Axes] = []
    for height, bottom in zip(heights, 1 - np.cumsum(heights), strict=True):
        panels.append(ax.inset_axes((0, bottom, 1, height - 0.025), sharex=panels[0] if panels else None))
        panels[-1].tick_params(labelbottom=len(panels) == len(scales))
    return panels


def _set_scale(ax: Axes, side: str, scale: Scale) -> None:
    ax.set(**{f"{side}label": plain(scale.title)})
    if scale.ticks is not None:
        name_ticks(ax, side, *scale.ticks)
    if scale.limits is not None and scale.limits[0] < scale.limits[1]:
        ax.set(**{f"{side}lim": scale.limits})


def _legend(ax: Axes, plot: Plot) -> None:
    named = [layer for layer in plot.layers if layer.label and not _has_colour_bar(layer)]
    keys = {layer.label: _key(layer) for layer in named}
    if not keys:
        return
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": (len(keys) - 1) // LEGEND_ROWS + 1}
    if any(map(_has_colour_bar, plot.layers)):
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": len(keys)}
    labels, title = [plain(label) for label in shortened(keys)], plain(shortened([plot.legend])[0]) or None
    ax.legend(list(keys.values()), labels, title=title, alignment="left", handletextpad=0.4, labelspacing=0.25, **place)


def _has_colour_bar(layer: Layer) -> bool:
    if isinstance(layer, Grid):
        return bool(layer.label) and layer.palette != "channel"
    return isinstance(layer, Points) and layer.shade is not None


def _key(layer: Layer) -> Line2D:
    if isinstance(layer, Points):
        return Line2D([], [], **_marker_style(replace(layer, size=9)))
    if isinstance(layer, Rule) or (isinstance(layer, Curve) and layer.low is None):
        return Line2D([], [], color=layer.colour, linestyle="--" if layer.dashed else "-")
    return Line2D([], [], color=layer.colour, linewidth=6)


def _composed(layers: list[Layer]) -> list[Layer]:
    """With the channels of a colour image as one layer."""
    channels = [layer for layer in layers if isinstance(layer, Grid) and layer.palette == "channel"]
    if not channels:
        return layers
    colours = sum(np.nan_to_num(one.values / one.high).clip(0, 1)[..., None] * to_rgb(one.colour) for one in channels)
    return [Grid(np.asarray(colours), 0, 1, step=channels[0].step, origin=channels[0].origin)]


def _marker_style(points: Points) -> dict[str, Any]:
    is_ring = points.marker == "ring"
    style = {"marker": MARKERS[points.marker], "color": points.colour, "linestyle": "none", "alpha": 0.85}
    size = POINTS_PER_PIXEL * points.size * (1.25 if points.marker == "star" else 1)
    return style | {"markersize": size, "markeredgewidth": float(is_ring), "fillstyle": "none" if is_ring else "full"}


@singledispatch
def _draw(layer: Layer, ax: Axes) -> None:
    """Labels wait until the limits are known."""


@_draw.register
def _points(layer: Points, ax: Axes) -> None:
    if layer.shade is not None:
        shaded = ax.scatter(layer.x, layer.y, (POINTS_PER_PIXEL * layer.size) ** 2, layer.shade, linewidths=0)
        ax.figure.colorbar(shaded, ax=ax)
    elif layer.marker != "none":
        ax.plot(layer.x, layer.y, **_marker_style(layer))
    if layer.ellipse:
        logs = np.array([ax.get_xscale(), ax.get_yscale()]) == "log"
        ax.plot(*outline(np.column_stack([layer.x, layer.y]), logs).T, color=layer.colour, linewidth=0.9)


def outline(points: Array, logs: Array) -> Array:
    """Of the ellipse that holds 95 % of such points, on axes of which those marked are logarithmic."""
    points = points.astype(float)
    points[:, logs] = np.log(np.where(points > 0, points, np.nan))[:, logs]
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) < 3:
        return np.empty((0, 2))
    x, y, major, minor, tilt = ellipse(points)
    turn = np.linspace(0, 2 * np.pi, 90)
    path = x + 1j * y + (major * np.cos(turn) + 1j * minor * np.sin(turn)) * np.exp(1j * np.radians(tilt))
    edge = np.column_stack([path.real, path.imag])
    edge[:, logs] = np.exp(edge[:, logs])
    return edge


@_draw.register
def _curve(layer: Curve, ax: Axes) -> None:
    x = layer.x if layer.warp is None else layer.x - np.interp(layer.x, *layer.warp)
    if layer.low is not None:
        ax.fill_between(x, layer.low, layer.y, color=layer.colour, linewidth=0)
    else:
        ax.plot(x, layer.y, "--" if layer.dashed else "-", color=layer.colour, linewidth=POINTS_PER_PIXEL * layer.width)


@_draw.register
def _areas(layer: Areas, ax: Axes) -> None:
    for start, end, first, last, sag in layer.corners.T:
        inside = slice(*np.searchsorted(layer.x, [start, end]))
        x = np.concatenate([[start], layer.x[inside], [end]])
        along = (x - start) / (end - start or 1)
        floor = first + (last - first) * along - 4 * sag * along * (1 - along)
        ax.fill_between(x, floor, np.interp(x, layer.x, layer.y), color=layer.colour, alpha=0.6, linewidth=0.5)


@_draw.register
def _rule(layer: Rule, ax: Axes) -> None:
    rule = ax.axvline if layer.upright else ax.axhline
    rule(layer.at, color=layer.colour, linestyle="--" if layer.dashed else "-", linewidth=1)


@_draw.register
def _bars(layer: Bars, ax: Axes) -> None:
    places = np.arange(len(layer.lengths))
    colours = layer.colour if layer.marked is None else np.where(layer.marked, layer.colour, GREY).tolist()
    if layer.upright:
        ax.bar(places, layer.lengths, color=colours)
    else:
        ax.barh(places, layer.lengths, color=colours)
        name_ticks(ax, "y", places, layer.names)
        ax.invert_yaxis()


@_draw.register
def _grid(layer: Grid, ax: Axes) -> None:
    (x, y), (across, down), (height, width) = layer.origin, layer.step, layer.values.shape[:2]
    extent = x - across / 2, x + (width - 0.5) * across, y + (height - 0.5) * down, y - down / 2
    is_classes = layer.palette == "classes"
    palette = (
        ListedColormap([colour_of(place) for place in range(round(layer.high + 0.5))]) if is_classes else layer.palette
    )
    image = ax.imshow(layer.values, palette, vmin=layer.low, vmax=layer.high, extent=extent, interpolation="none")
    if layer.label:
        ax.figure.colorbar(image, ax=ax, label=plain(layer.label))
    for (row, place), value in np.ndenumerate(layer.values) if layer.digits is not None else []:
        if np.isfinite(value):
            colour = "white" if abs(value) > 0.6 * layer.high else "black"
            ax.text(place, row, f"{value:.{layer.digits}f}", ha="center", va="center", fontsize=8, color=colour)
