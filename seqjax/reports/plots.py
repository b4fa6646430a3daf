"""The figures of a report. Each function returns SVG."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from seqjax.groups import group
from seqjax.reports.ranking import Entry
from seqjax.reports.style import canvas, legend, look, order, plain_log_ticks, score_axis, svg

_AXES = {"step": "Training steps", "train/seconds": "Training time (s)"}


@svg
def curves(panels: dict[str, list[Entry]], log_x: bool = False) -> Figure:
    """The validation score against `step` or `train/seconds`, a panel each, a line a seed."""
    figure, row = canvas(len(panels), sharey=True)
    goal = next(iter(panels.values()))[0].goal
    for axes, (x, entries) in zip(row, panels.items(), strict=True):
        one_each = len({entry.head for entry in entries}) == len(entries)
        for index, entry in enumerate(entries):
            style = look(entry.head) | ({} if one_each else {"color": f"C{index}"})
            for run in entry.runs:
                rows = [row for row in run.curve if goal.key in row]
                points = [row[x] for row in rows], [row[goal.key] for row in rows]
                axes.plot(*points, label=entry.label, markevery=-(-len(rows) // 20) or 1, **style)
        axes.set_xlabel(_AXES[x])
        if log_x:
            axes.set_xscale("log")
            plain_log_ticks(axes.xaxis)
        else:
            axes.set_xlim(left=0)
    score_axis(row[0], goal)
    legend(figure)
    return figure


@svg
def training_loss(entry: Entry) -> Figure:
    """The head's own loss against steps."""
    figure, (axes,) = canvas(height=2.6)
    rows = [row for row in entry.first.curve if "train/loss" in row]
    points = [row["step"] for row in rows], [row["train/loss"] for row in rows]
    axes.plot(*points, color=look(entry.head)["color"])
    axes.set(xlabel=_AXES["step"], ylabel="Training loss")
    return figure


@svg
def zipf(curves: list[np.ndarray]) -> Figure:
    """Rows of (rank, count) for each order, on logarithmic axes."""
    figure, (axes,) = canvas()
    for order_, curve in enumerate(curves, 1):
        axes.loglog(*curve.T, label=f"{order_}-grams")
    axes.set(xlabel="Rank", ylabel="Count")
    plain_log_ticks(axes.xaxis)
    plain_log_ticks(axes.yaxis)
    legend(figure)
    return figure


@svg
def frontier(entries: list[Entry]) -> Figure:
    """Final perplexity against training time, with the entries that no other beats on both."""
    figure, (axes,) = canvas(height=3.8)
    key = "valid/perplexity"
    entries = sorted(entries, key=lambda entry: entry.mean("train/seconds"))
    x, y = (np.array([entry.mean(name) for entry in entries]) for name in ("train/seconds", key))
    axes.step(x, np.minimum.accumulate(y), "--", where="post", color="#999999", label="frontier")
    for head, some in sorted(group(entries, lambda e: e.head).items(), key=lambda x: order(x[0])):
        points = [[entry.mean(name) for entry in some] for name in ("train/seconds", key)]
        axes.plot(*points, markersize=7, label=head, **look(head) | {"linestyle": ""})
        axes.errorbar(
            *points, [e.interval(key) for e in some], fmt="none", ecolor=look(head)["color"]
        )
        for entry, *point in zip(some, *points, strict=True):
            # The space under the frontier is free, so its own points are labelled there.
            offset = (0, -12) if point[1] <= y[x <= point[0]].min() else (0, 6)
            text = {"textcoords": "offset points", "fontsize": 7, "ha": "center"}
            axes.annotate(entry.variant, point, offset, **text)
    axes.margins(0.1)
    axes.set(
        xscale="log", yscale="log", xlabel=_AXES["train/seconds"], ylabel="Validation perplexity"
    )
    plain_log_ticks(axes.xaxis)
    plain_log_ticks(axes.yaxis)
    legend(figure)
    return figure


@svg
def costs(entries: list[Entry]) -> Figure:
    """Training speed, scoring speed and memory."""
    figure, row = canvas(3, height=0.9 + 0.25 * len(entries), sharey=True)
    panels = (
        ("Training (k tokens/s)", "train/tokens_per_second", 1e3),
        ("Exact scoring (k tokens/s)", "valid/tokens_per_second", 1e3),
        ("Training memory (MB)", "train/memory_bytes", 1e6),
    )
    colours = [look(entry.head)["color"] for entry in entries]
    for axes, (title, key, unit) in zip(row, panels, strict=True):
        values = [entry.mean(key) / unit for entry in entries]
        bars = axes.barh([entry.label for entry in entries], values, color=colours, height=0.7)
        axes.bar_label(bars, [f"{v:,.0f}" if v >= 10 else f"{v:.2g}" for v in values], padding=2)
        axes.set(title=title, xlim=(0, 1.22 * max(values) or 1))
        axes.grid(False, axis="y")
    row[0].invert_yaxis()
    return figure


@svg
def bands(entries: list[Entry]) -> Figure:
    """Test perplexity by frequency band, and its ratio to that of the first entry."""
    figure, (absolute, relative) = canvas(2)
    result = entries[0].first.result
    names = [key.split("/")[2] for key in result if key.startswith("test/band/")][::2]
    shares = [result[f"test/band/{name}/tokens"] / result["test/tokens"] for name in names]
    ticks = [f"{n.replace('-', '–')}\n{share:.0%}" for n, share in zip(names, shares, strict=True)]
    values = np.array([[e.mean(f"test/band/{n}/perplexity") for n in names] for e in entries])
    for entry, line in zip(entries, values, strict=True):
        absolute.plot(ticks, line, label=entry.label, **look(entry.head))
        relative.plot(ticks, 100 * (line / values[0] - 1), **look(entry.head))
    absolute.set(yscale="log", ylabel="Test perplexity")
    relative.set(ylabel=f"Difference from {entries[0].head} (%)")
    plain_log_ticks(absolute.yaxis)
    for axes in figure.axes:
        axes.set_xlabel("Frequency rank, and share of tokens")
        axes.tick_params("x", labelsize=7 if len(names) < 5 else 6)
    legend(figure)
    return figure


@svg
def log_z(entries: list[Entry]) -> Figure:
    """The quartiles, and the 5th and 95th percentiles, of log Z over test positions."""
    figure, (axes,) = canvas(height=0.9 + 0.33 * len(entries))
    parts = {"whislo": 5, "q1": 25, "med": 50, "q3": 75, "whishi": 95}
    boxes = [
        {part: entry.mean(f"test/log_z/p{percent}") for part, percent in parts.items()}
        | {"label": f"{entry.label}  (σ = {entry.mean('test/log_z/std'):.2f})"}
        for entry in entries
    ]
    drawn = axes.bxp(
        boxes,
        widths=0.55,
        orientation="horizontal",
        showfliers=False,
        patch_artist=True,
        medianprops={"color": "white"},
    )
    for box, entry in zip(drawn["boxes"], entries, strict=True):
        box.set_color(look(entry.head)["color"])
    axes.axvline(0, color="#999999", linestyle="--", zorder=0)
    axes.set_xlabel("log Z")
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    return figure


@svg
def gradients(study: dict[str, Any]) -> Figure:
    """The squared bias and the variance of each sampled gradient against K."""
    figure, row = canvas(2, sharey=True)
    titles = {"squared_bias": "Squared bias", "variance": "Variance"}
    for axes, (key, title) in zip(row, titles.items(), strict=True):
        for name in sorted(study["errors"][0], key=order):
            values = [errors[name][key] for errors in study["errors"]]
            label = "Bengio and Senécal" if name == "bengio_senecal" else name
            shown = [value if value > 0 else math.nan for value in values]
            axes.loglog(study["samples"], shown, label=label, **look(name))
        axes.set_xticks(study["samples"], map(str, study["samples"]))
        axes.set(title=title, xlabel="Samples, K")
        axes.minorticks_off()
    row[0].set_ylabel("Relative to ‖exact gradient‖²")
    plain_log_ticks(row[0].yaxis)
    legend(figure)
    return figure
