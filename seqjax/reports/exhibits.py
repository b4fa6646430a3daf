"""Figures of one run's outputs: attention maps, confusions and fitted curves."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from seqjax.reports.style import Captioned, canvas, legend, svg

_MAX_LABELS, _MAX_TEXT = 24, 16


def exhibit_figures(exhibits: dict[str, Any]) -> Iterator[Captioned]:
    if maps := exhibits.get("attention"):
        caption = "Each row shows where an output token looked in the source: the last "
        caption += "layer's attention, averaged over its heads."
        yield Captioned("Attention", caption, _attention(maps))
    if matrix := exhibits.get("confusion"):
        cut = f" Only the {_MAX_LABELS} most frequent labels are shown." * (
            len(matrix["labels"]) > _MAX_LABELS
        )
        caption = f"Counts on the test data, shaded by their share of the row.{cut}"
        yield Captioned(
            "Confusion matrix", caption, _confusion(matrix["labels"], np.array(matrix["counts"]))
        )
    if fit := exhibits.get("fit"):
        yield Captioned(
            "The fitted curves",
            "The training points, and their attention-weighted means.",
            _fit(fit),
        )
    if forecast := exhibits.get("forecast"):
        caption = "Left: the start of the test series. Right: the error over all of it, "
        caption += "beside that of repeating the last value."
        yield Captioned("Forecasts", caption, _forecast(forecast))


def _name_cells(axes: Any, columns: list[str], rows: list[str]) -> None:
    axes.set_xticks(range(len(columns)), [x[:_MAX_TEXT] for x in columns], rotation=90, fontsize=7)
    axes.set_yticks(range(len(rows)), [x[:_MAX_TEXT] for x in rows], fontsize=7)
    axes.grid(False)


@svg
def _attention(maps: list[dict[str, Any]]) -> Figure:
    figure, row = canvas(len(maps), height=3.4)
    for axes, shown in zip(row, maps, strict=True):
        axes.imshow(shown["weights"], cmap="Blues", vmin=0, vmax=1, interpolation="none")
        _name_cells(axes, *([x.strip("▁") for x in shown[side]] for side in ("source", "output")))
    return figure


@svg
def _confusion(labels: list[str], counts: np.ndarray) -> Figure:
    shown = np.sort(np.argsort(-counts.sum(1), kind="stable")[:_MAX_LABELS])
    shares = (counts / np.maximum(counts.sum(1, keepdims=True), 1))[np.ix_(shown, shown)]
    figure, (axes,) = canvas(height=1.9 + 0.22 * len(shown))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    for (y, x), count in np.ndenumerate(counts[np.ix_(shown, shown)]):
        if count:
            colour, size = "white" if shares[y, x] > 0.5 else "black", 9 if len(shown) < 8 else 5
            axes.text(x, y, count, ha="center", va="center", color=colour, fontsize=size)
    _name_cells(axes, *[[labels[n] for n in shown]] * 2)
    axes.set(xlabel="Predicted", ylabel="True")
    return figure


@svg
def _fit(fit: dict[str, Any]) -> Figure:
    figure, (axes,) = canvas()
    axes.scatter(*np.transpose(fit["points"]), s=5, color="#bbbbbb")
    for name, curve in fit["curves"].items():
        axes.plot(fit["x"], curve, label=name)
    axes.set(xlabel="x", ylabel="y")
    legend(figure)
    return figure


@svg
def _forecast(drawn: dict[str, Any]) -> Figure:
    figure, (series, errors) = canvas(2, width_ratios=[2, 1])
    steps = len(drawn["errors"])
    series.plot(drawn["true"], color="#bbbbbb", label="true")
    series.plot(drawn["one_step"], linewidth=0.8, label="1 step ahead")
    series.plot(
        np.arange(len(drawn["k_step"])) + steps - 1,
        drawn["k_step"],
        linewidth=0.8,
        label=f"{steps} steps ahead",
    )
    series.set(xlabel="Time", xlim=(0, len(drawn["true"])))
    for name, key, colour in (
        ("model", "errors", "black"),
        ("last value", "naive_errors", "#CC79A7"),
    ):
        errors.plot(range(1, steps + 1), drawn[key], "o-", color=colour, label=name)
    errors.set(xlabel="Steps ahead", ylabel="RMSE", ylim=(0, None))
    legend(figure)
    return figure
