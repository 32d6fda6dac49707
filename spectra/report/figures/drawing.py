"""What the figures share: their signature, style, colours and labels."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.decomposition.limits import ellipse
from spectra.report.abridging import abridged

# Okabe and Ito's palette. With seven colours and ten shapes, no two groups look alike.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#333333"]
MARKERS = "os^DvP<X>p"
GREY, WARNING, FAIL = "#999999", "#E69F00", "#D55E00"
SIZE = (6.4, 4.0)
MOST_POINTS = 3000
STYLE: dict[str, Any] = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-3, 5),
    "legend.frameon": False,
    "legend.fontsize": 9,
    "svg.fonttype": "none",  # text stays text, in whatever script
    "pdf.fonttype": 42,
}
AXIS_TITLES = {"energy": "Energy", "time": "Retention time", "channel": "Channel"}


def figure(draw: Callable[..., None]) -> Callable[..., Axes]:
    """Let a drawing function take results in any form, and an optional `ax`, which it returns."""

    @wraps(draw)
    def drawn(results: Any, ax: Axes | None = None, **options: Any) -> Axes:
        with rc_context(STYLE):  # type: ignore[arg-type]
            ax = ax or Figure(SIZE, layout="constrained").add_subplot()
            draw(abridged(results), ax, **options)
        return ax

    return drawn


def plain(name: object, most: int = 26) -> str:
    """A user's text for matplotlib, which would read dollars as mathematics."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    return (text if len(text) <= most else f"{text[: most - 1]}…").replace("$", r"\$")


def axis_title(axis: Axis) -> str:
    return AXIS_TITLES.get(axis.name, axis.name.capitalize()) + f" ({axis.units})" * bool(axis.units)


def component_title(pca: xr.Dataset, number: int) -> str:
    return f"PC{number} ({pca['explained_variance_ratio'].values[number - 1]:.1%} of variance)"


def side_legend(ax: Axes, title: str = "") -> None:
    handles = [artist for artist in [*ax.lines, *ax.collections] if artist.get_gid() == "legend"]
    if handles:
        labels = [str(handle.get_label()) for handle in handles]
        ax.legend(
            handles,
            labels,
            title=plain(title, 18) or None,
            loc="upper left",
            bbox_to_anchor=(1, 1),
            handletextpad=0.3,
            alignment="left",
        )


def points(ax: Axes, xy: Array, label: str = "", **style: Any) -> None:
    style = {"marker": "o", "markersize": 5 if len(xy) < 400 else 3, "markeredgewidth": 0, "alpha": 0.85} | style
    ax.plot(xy[:, 0], xy[:, 1], linestyle="none", label=plain(label, 18), gid="legend" if label else None, **style)


def grouped_points(ax: Axes, xy: Array, groups: tuple[str, Array, Array] | None, *, ellipses: bool = True) -> None:
    """`groups` holds a column's name, its levels and each row's level or -1. Many rows become a density."""
    finite = np.isfinite(xy).all(axis=1)
    _, levels, codes = groups or ("", np.array([]), np.full(len(xy), -1))
    many = finite.sum() > MOST_POINTS
    if many:
        density(ax, xy[finite])
    elif (finite & (codes < 0)).any():
        points(
            ax,
            xy[finite & (codes < 0)],
            "no label" if len(levels) else "",
            color=GREY if len(levels) else COLOURS[0],
            marker="*" if len(levels) else "o",
            markersize=8 if len(levels) else 4,
        )
    for code, level in enumerate(levels):
        own, colour = xy[finite & (codes == code)], COLOURS[code % len(COLOURS)]
        if len(own):
            points(
                ax,
                own[:: len(own) // 60 + 1] if many else own,
                level,
                color=colour,
                marker=MARKERS[code % len(MARKERS)],
            )
        if ellipses and len(own) > 4:
            x, y, major, minor, tilt = ellipse(own)
            ax.add_patch(Ellipse((x, y), 2 * major, 2 * minor, angle=tilt, fill=False, color=colour, linewidth=0.9))


def density(ax: Axes, xy: Array) -> None:
    step = len(xy) // 300_000 + 1
    counts, xs, ys = np.histogram2d(xy[::step, 0], xy[::step, 1], bins=120)
    shown = np.ma.masked_equal(np.log1p(counts.T), 0)
    ax.imshow(
        shown,
        extent=(xs[0], xs[-1], ys[0], ys[-1]),
        origin="lower",
        aspect="auto",
        cmap="Blues",
        vmin=-1.5,
        interpolation="none",
    )
    ax.use_sticky_edges = False


def name_points(ax: Axes, xy: Array, names: Sequence[object] | Array) -> None:
    """Label points in order of importance, each at the first corner where it covers no other label."""
    ax.autoscale_view()
    size = np.array(ax.bbox.size) * 72 / ax.figure.dpi * [0.9, 1]  # a legend may yet narrow the axes
    places = ax.transAxes.inverted().transform(ax.transData.transform(xy)) * size
    taken: list[tuple[float, float, float]] = []
    for point, (x, y), name in zip(xy, places, names, strict=True):
        text = plain(name)
        length = 5.2 * len(text) + 4
        for across, up in [(4, 3), (4, -11), (-4, 3), (-4, -11)]:
            start, row = x + across - length * (across < 0), y + up
            inside = 0 <= start <= size[0] - length and 0 <= row <= size[1] - 6
            if inside and not any(
                start < end and begin < start + length and abs(row - line) < 10 for begin, end, line in taken
            ):
                taken.append((start, start + length, row))
                backing = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.3}
                ax.annotate(
                    text,
                    tuple(point),
                    (across, up),
                    textcoords="offset points",
                    ha="right" if across < 0 else "left",
                    fontsize=8,
                    bbox=backing,
                )
                break


def name_ticks(ax: Axes, side: str, names: Sequence[object] | Array, most: int = 30) -> None:
    step = len(names) // most + 1
    size = 9 if len(names) <= 16 else 7
    labels = [plain(name, 18) for name in names[::step]]
    if side == "x" and sum(map(len, labels)) < 40:
        ax.set_xticks(range(0, len(names), step), labels, fontsize=size)
    elif side == "x":
        ax.set_xticks(
            range(0, len(names), step),
            labels,
            rotation=45 if len(labels) <= 14 else 90,
            ha="right",
            va="center" if len(labels) > 14 else "top",
            rotation_mode="anchor",
            fontsize=size,
        )
    else:
        ax.set_yticks(range(0, len(names), step), labels, fontsize=size)


def heat_map(
    ax: Axes, values: Array, rows: Any, columns: Any, title: str, *, signed: bool, form: str = "{:.2f}"
) -> None:
    top = 1.0 if signed else max(float(np.nanmax(values)), 0.05)
    image = ax.imshow(
        values,
        cmap="RdBu_r" if signed else "Blues",
        vmin=-top if signed else 0,
        vmax=top,
        aspect="auto",
        interpolation="none",
    )
    name_ticks(ax, "x", columns)
    name_ticks(ax, "y", rows)
    if len(rows) <= 20 and len(columns) <= 10:
        for (row, place), value in np.ndenumerate(values):
            if np.isfinite(value):
                ax.text(
                    place,
                    row,
                    form.format(value),
                    ha="center",
                    va="center",
                    fontsize=8,
                    color="white" if abs(value) > 0.6 * top else "black",
                )
    ax.figure.colorbar(image, ax=ax, label=title)


def limit_lines(ax: Axes, limits: Array, *, vertical: bool = False, named: bool = True) -> None:
    for limit, label, colour, dashes in zip(
        limits, ("95 % limit", "99 % limit"), (WARNING, FAIL), ("--", "-"), strict=True
    ):
        if np.isfinite(limit) and limit > 0:
            (ax.axvline if vertical else ax.axhline)(
                limit, color=colour, linestyle=dashes, linewidth=1, label=label, gid="legend" if named else None
            )


def curves(ax: Axes, axis: Axis, values: Array, color: str = "", linewidth: float = 0.7) -> None:
    """Rows as lines. Signals that share an axis are not joined to each other."""
    breaks = np.flatnonzero(np.diff(axis.values) < 0) + 1
    x = np.insert(axis.values.astype(float), breaks, np.nan)
    for row, line in enumerate(np.insert(np.atleast_2d(values), breaks, np.nan, axis=1)):
        ax.plot(x, line, color=color or COLOURS[row % len(COLOURS)], linewidth=linewidth)
    ax.set_xlabel(axis_title(axis))
    ax.margins(x=0.01)
