"""A plot as plain data. `figures.drawing` draws it with matplotlib, and the page's script with Plotly."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field

from spectra.core.arrays import Array

# Okabe and Ito's palette, then colours that stand apart from it. With seven shapes, no two groups look alike.
COLOURS = [
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#5D3A9B", "#8C564B", "#A6B727", "#B2182B",
    "#00C2B8", "#F032E6", "#1B2A6B", "#666600", "#FF9D9A", "#0B5D1E", "#B39DDB", "#E6D200", "#7A0A52", "#607D8B",
]  # fmt: skip
MARKERS = ["circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "pentagon"]
BLUE, GREY, PALE, INK, WARNING, FAIL = COLOURS[0], "#999999", "#cccccc", "#222222", "#E69F00", "#D55E00"
Texts = Sequence[str]


def colour_of(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


@dataclass
class Layer:
    _: KW_ONLY
    label: str = ""  # in the legend
    colour: str = BLUE
    panel: int = 0  # from the top


@dataclass
class Points(Layer):
    x: Array
    y: Array
    _: KW_ONLY
    marker: str = "circle"  # also "star", "x", "ring", or "none" for points that are only there to be pointed at
    size: float = 7
    rows: Array | None = None  # the samples that they are, or -1
    names: Texts | None = None  # of those that are no sample of this run
    index: Array | None = None  # their places in the plot's `choice`
    shade: Array | None = None  # values to colour them by
    ellipse: bool = False


@dataclass
class Labels(Layer):
    """In order of importance. One that would cover another is left out."""

    x: Array
    y: Array
    texts: Texts
    _: KW_ONLY
    upright: bool = False  # straight above its point and nowhere else, as a peak's name must be
    index: Array | None = None


@dataclass
class Curve(Layer):
    x: Array
    y: Array
    _: KW_ONLY
    low: Array | None = None  # makes it a band
    width: float = 1
    dashed: bool = False
    row: int = -1  # the sample that it is
    warp: Array | None = None  # a row of some `x`, and a row of how far back each is moved


@dataclass
class Areas(Layer):
    """Parts of the trace `x`, `y`, each filled down to its baseline."""

    x: Array
    y: Array
    corners: Array  # a row each of starts, ends, the baseline's levels there, and how far it sags midway


@dataclass
class Rule(Layer):
    at: float
    _: KW_ONLY
    upright: bool = False
    dashed: bool = False


@dataclass
class Bars(Layer):
    """With a row of `lengths` for every sample, the page draws the chosen one's longest."""

    names: Texts
    lengths: Array
    _: KW_ONLY
    upright: bool = False
    marked: Array | None = None  # these take the colour, and the rest are grey


@dataclass
class Grid(Layer):
    """A matrix or an image, with its first row on top. Three of them together are red, green and blue."""

    values: Array
    low: float
    high: float
    _: KW_ONLY
    palette: str = "Blues"  # matplotlib's name, or "classes" for the whole numbers from 0
    step: tuple[float, float] = (1, 1)  # across and down
    origin: tuple[float, float] = (0, 0)  # the centre of the first cell
    digits: int | None = None  # if the cells are written out


@dataclass
class Scale:
    title: str = ""
    _: KW_ONLY
    log: bool = False
    switchable: bool = False  # by the reader, between linear and logarithmic
    limits: tuple[float, float] | None = None
    ticks: tuple[Array, Texts] | None = None
    share: float = 1  # of the height, where there are several panels


@dataclass
class Choice:
    """Variables that the reader may put on the axes, or in the colours, instead of those chosen."""

    names: Texts
    titles: Texts
    values: list[Array]
    slots: dict[str, int]  # the variable in each, or -1 for an empty denominator
    presets: dict[str, list[int]] = field(default_factory=dict)  # other ways to fill the slots
    tops: Sequence[float] = ()  # of images: the value that gives the full colour


@dataclass
class Plot:
    x: Scale
    y: list[Scale]  # one for each panel
    layers: list[Layer]
    _: KW_ONLY
    title: str = ""
    legend: str = ""  # its heading
    aspect: float = 0  # of an image: the length of a unit of y over that of x
    bare: bool = False  # without axes
    choice: Choice | None = None
    table: dict[str, Array] = field(default_factory=dict)  # listed under it on the page
    windows: Array | None = None  # the x and y limits that show each row of the table
