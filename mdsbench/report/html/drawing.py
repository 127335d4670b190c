"""What the charts share: a canvas measured in points, and SVG that is safe to put in a page."""

import io
import math
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, TypeVar
from xml.etree import ElementTree

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from mdsbench import errors
from mdsbench.errors import printable
from mdsbench.model.modes import MODES

T = TypeVar("T")

WIDTH = 360
"""A chart's width in points suits a phone. A wide page sets two charts side by side."""
MARGIN = 12
INK, MUTED, RULE = "#1c2430", "#5b6675", "#dde2e8"
# After Okabe and Ito, so that colour-blind readers can tell them apart.
BLUE, SKY, ORANGE, GREEN = "#0072b2", "#56b4e9", "#e69f00", "#009e73"
PURPLE, RED, GREY = "#cc79a7", "#c2410c", "#a8b0ba"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY)
MODE_COLOURS = dict(zip(MODES, cycle(COLOURS)))

_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # $SHOT is a name
    "svg.fonttype": "none",
    "svg.hashsalt": "mdsbench",
    "font.size": 10,
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "legend.frameon": False,
}
_REFERENCE = re.compile(r"^(url\()?#([\w-]+)\)?$")


@dataclass(frozen=True)
class Chart:
    """A chart is drawn only if the page has room for it."""

    title: str
    draw: Callable[[], "Canvas"]
    note: str = ""
    """How to read it."""


class Canvas:
    """Places things in points from the top left, so that rows are as high in every chart."""

    def __init__(self, height: float, width: float = WIDTH) -> None:
        self.width, self.height = width, height
        self.figure = Figure(figsize=(width / 72, height / 72), dpi=72, facecolor="white")

    def panel(self, left: float, top: float, width: float, height: float) -> Axes:
        bottom = 1 - (top + height) / self.height
        box = (left / self.width, bottom, width / self.width, height / self.height)
        return self.figure.add_axes(box)

    def rows(self, left: float, top: float, width: float, height: float) -> Axes:
        """A panel whose y is the canvas's own."""
        axes = self.panel(left, top, width, height)
        axes.set_ylim(top + height, top)
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        return axes

    def text(self, left: float, middle: float, text: str, **style: Any) -> None:
        self.figure.text(left / self.width, 1 - middle / self.height, text, va="center", **style)

    def heading(self, middle: float, name: str, aside: str = "") -> None:
        """A name stands above its row, since a long one beside it would leave no room for bars."""
        room = int((self.width - 2 * MARGIN) / 5) - (len(aside) + 2 if aside else 0)
        self.text(MARGIN, middle, shortened(name, room))
        self.text(self.width - MARGIN, middle, aside, ha="right", color=MUTED, size=9)

    def key(self, colours: dict[str, str], columns: int = 4) -> None:
        self.figure.legend(
            [Patch(color=colour) for colour in colours.values()],
            list(colours),
            loc="upper left",
            bbox_to_anchor=(MARGIN / self.width, 1 - 6 / self.height),
            ncols=columns,
            borderpad=0,
            borderaxespad=0,
            handlelength=0.9,
            handletextpad=0.5,
            columnspacing=1.4,
        )


def pages(items: Sequence[T], most: int) -> list[Sequence[T]]:
    """The items in as few pages as will do, all of about the same size."""
    count = math.ceil(len(items) / most)
    size = math.ceil(len(items) / max(count, 1))
    size = min(size + size % 2, most)  # so that thin and distributed stay together
    return [items[start : start + size] for start in range(0, len(items), size or 1)]


def shortened(text: str, most: int) -> str:
    return printable(errors.shortened(text, max(most, 9)))


def plain_ticks(axis: Any, most: int = 5) -> None:
    """Label the ticks in full figures, where matplotlib would use powers of ten."""
    if axis.get_scale() == "log":
        low, high = sorted(axis.get_view_interval())
        if high < 5 * low:
            axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
        elif high < 200 * low:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5), numticks=99))
        else:
            axis.set_major_locator(LogLocator(numticks=most + 1))
    else:
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(
        FuncFormatter(lambda value, _: f"{value:,.9f}".rstrip("0").rstrip("."))
    )


def svg_of(chart: Chart, name: str) -> str:
    """`name` starts every id, so it must be the chart's own within a page."""
    out = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's fonts draw the text
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        chart.draw().figure.savefig(out, format="svg", metadata=metadata)
    root = ElementTree.fromstring(out.getvalue())
    _make_inline(root, name)
    root.attrib |= {
        "xmlns": "http://www.w3.org/2000/svg",
        "preserveAspectRatio": "xMinYMin",
        "role": "img",
        "aria-label": printable(chart.title),
    }
    return ElementTree.tostring(root, encoding="unicode")


def _make_inline(root: ElementTree.Element, name: str) -> None:
    """This edits the tree, since in the SVG's text a user's words could pass for an attribute."""
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key.rpartition("}")[2]: value for key, value in element.items()}
        if "id" in element.attrib:
            element.set("id", f"{name}-{element.get('id')}")
        for key in ("href", "clip-path"):
            if _REFERENCE.match(value := element.get(key, "")):
                element.set(key, value.replace("#", f"#{name}-"))
    for definitions in root.findall("defs"):
        for style in definitions.findall("style"):  # it would apply to the whole page
            definitions.remove(style)
