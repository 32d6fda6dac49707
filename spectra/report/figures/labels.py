"""Users' text on matplotlib's axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from spectra.core.arrays import Array
from spectra.report.plots.naming import shortened
from spectra.report.plots.plot import Labels, Texts

LETTER, LINE, GAP = 5.0, 9, 3  # points


def plain(name: object) -> str:
    """Matplotlib would read dollars as mathematics."""
    return "".join(character if character.isprintable() else " " for character in str(name)).replace("$", r"\$")


def name_points(ax: Axes, labels: Labels) -> None:
    """Each at the first of its possible places where it covers no other."""
    ax.autoscale_view()
    size = np.array(ax.bbox.size) * 72 / ax.figure.dpi * [0.8, 1]  # a legend may yet narrow the axes
    points = np.column_stack([labels.x, labels.y]).astype(float)
    places = ax.transAxes.inverted().transform(ax.transData.transform(points)) * size
    taken: list[tuple[Array, Array]] = []
    for point, place, text in zip(points, places, shortened(labels.texts), strict=True):
        length = LETTER * len(text)
        box = np.array([LINE, length] if labels.upright else [length, LINE])
        beside = [(across, up) for across in (GAP, -GAP - length) for up in (GAP, -GAP - LINE)]
        for offset in [(-LINE / 2, GAP)] if labels.upright else beside:
            low, high = place + offset, place + offset + box
            is_inside = (low >= 0).all() and ((place if labels.upright else high) <= size).all()
            if is_inside and not any((low < end).all() and (start < high).all() for start, end in taken):
                taken.append((low, high))
                _write(ax, text, point, offset, labels.upright)
                break


def _write(ax: Axes, text: str, point: Array, offset: tuple[float, float], upright: bool) -> None:
    style: dict[str, Any] = {"textcoords": "offset points", "fontsize": 8, "va": "bottom"}
    if upright:
        ax.annotate(plain(text), tuple(point), (0, GAP), rotation=90, ha="center", **style)
    else:
        style["bbox"] = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.3}
        side, across = ("left", GAP) if offset[0] > 0 else ("right", -GAP)
        ax.annotate(plain(text), tuple(point), (across, offset[1]), ha=side, **style)


def name_ticks(ax: Axes, side: str, places: Array, names: Texts) -> None:
    style: dict[str, Any] = {"fontsize": 9 if len(names) <= 16 else 7}
    if side == "x" and sum(map(len, names)) > 44:
        is_crowded = len(names) > 14
        style |= {"rotation": 90 if is_crowded else 45, "va": "center" if is_crowded else "top"}
        style |= {"ha": "right", "rotation_mode": "anchor"}
    (ax.set_xticks if side == "x" else ax.set_yticks)(places, [plain(name) for name in names], **style)
