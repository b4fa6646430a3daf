"""The look of every figure. Figures are made without pyplot, so a user's own is left alone."""

import base64
import functools
import io
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from seqjax.goals import Goal

PAGE_WIDTH = 7.6

# Okabe and Ito's colours, which colour-blind readers can tell apart, and a marker for print.
_LOOKS = {
    "full": ("#000000", "o"),
    "class": ("#E69F00", "s"),
    "huffman": ("#56B4E9", "^"),
    "adaptive": ("#009E73", "D"),
    "importance": ("#0072B2", "v"),
    "nce": ("#D55E00", "p"),
    "negative": ("#CC79A7", "x"),
    "custom": ("#7A3E9D", "P"),
    "bengio_senecal": ("#777777", "*"),
}
_RC: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "svg.fonttype": "none",  # The browser has fonts for every script.
    "svg.hashsalt": "seqjax",
    "text.parse_math": False,  # Labels hold users' text.
}


class Captioned(NamedTuple):
    """A figure of a page."""

    title: str
    caption: str
    svg: str

    @property
    def url(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()


def score_axis(axes: Axes, goal: Goal) -> None:
    """Names the y axis, after the drawing. That of perplexity is logarithmic."""
    axes.set_ylabel(goal.title)
    if goal.name == "perplexity":
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis)


def look(head: str) -> dict[str, Any]:
    """A head's colour and marker, the same in every figure."""
    colour, marker = _LOOKS[head]
    # These often lie on NCE and on importance sampling, which must show through.
    dotted = head in ("negative", "bengio_senecal")
    return {"color": colour, "marker": marker, "linestyle": ":" if dotted else "-"}


def order(head: str) -> int:
    """A head's place in legends and bar charts."""
    return list(_LOOKS).index(head)


def canvas(columns: int = 1, height: float = 3.3, **options: Any) -> tuple[Figure, Any]:
    """A figure of a page's width, and its row of axes."""
    figure = Figure(figsize=(PAGE_WIDTH, height), layout="constrained")
    return figure, figure.subplots(1, columns, squeeze=False, **options)[0]


def legend(figure: Figure) -> None:
    """One legend for all the axes, below them."""
    handles = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    columns = max(1, min(len(handles), 110 // (max(map(len, handles), default=0) + 3), 8))
    figure.set_figheight(figure.get_figheight() + 0.19 * ((len(handles) - 1) // columns))
    labels = [label if len(label) <= 110 else f"{label[:109]}…" for label in handles]
    figure.legend(
        handles.values(), labels, loc="outside lower center", ncols=columns, columnspacing=1
    )


def plain_log_ticks(axis: Axis) -> None:
    """Labels a logarithmic axis with plain numbers, as many as its range has room for."""
    low, high = axis.get_view_interval()
    if high / low < 8:
        axis.set_major_locator(ticker.MaxNLocator(7, steps=[1, 2, 2.5, 5, 10]))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 500 else (1,)))
    axis.set_major_formatter(lambda x, _: f"{x:,.0f}" if 1000 <= x < 1e7 else f"{x:g}")
    axis.set_minor_locator(ticker.NullLocator())


def svg[**P](draw: Callable[P, Figure]) -> Callable[P, str]:
    """Makes a function that draws a figure return it as SVG, in the house style."""

    @functools.wraps(draw)
    def render(*args: P.args, **kwargs: P.kwargs) -> str:
        with matplotlib.rc_context(_RC), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            text = io.StringIO()
            draw(*args, **kwargs).savefig(text, format="svg", metadata={"Date": None})
        return text.getvalue()

    return render
