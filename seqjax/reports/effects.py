"""The figure of each swept key's effect."""

import statistics
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from seqjax.config import show
from seqjax.groups import group
from seqjax.reports.ranking import Entry
from seqjax.reports.style import PAGE_WIDTH, score_axis, svg

_COLUMNS, _MAX_LEVELS, _MAX_LABEL = 3, 8, 18


def varied_keys(entries: list[Entry]) -> list[str]:
    """The swept keys that take several values among the entries, the seed apart."""
    pairs = dict.fromkeys(pair for entry in entries for pair in entry.first.values.items())
    by_key = group(pairs, lambda pair: pair[0])
    return [key for key, values in by_key.items() if len(values) > 1 and key not in ("seed", "run")]


@svg
def effects(entries: list[Entry], keys: list[str]) -> Figure:
    """A panel for each key, with each entry's validation score against its value."""
    columns, rows = min(len(keys), _COLUMNS), -(-len(keys) // _COLUMNS)
    figure = Figure(figsize=(PAGE_WIDTH, 2.7 * rows), layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False)
    for axes, key in zip(panels.flat, keys, strict=False):
        _panel(axes, key, [entry for entry in entries if key in entry.first.values])
    for axes in panels.flat[len(keys) :]:
        axes.remove()
    for axes in panels[:, 0]:
        score_axis(axes, entries[0].goal)
    return figure


def _panel(axes: Axes, key: str, entries: list[Entry]) -> None:
    score = entries[0].goal.key
    levels = group(entries, lambda entry: entry.first.values[key])
    numeric = all(type(value) in (int, float) for value in levels)
    values = sorted(levels, key=None if numeric else show)
    # Values that occur once, as drawn ones do, stand at their true places with no line.
    few = not numeric or (len(values) <= _MAX_LEVELS and len(values) < len(entries))
    at: dict[Any, float] = {value: index if few else value for index, value in enumerate(values)}
    for value, some in levels.items():
        y, errors = [e.mean(score) for e in some], [e.interval(score) for e in some]
        axes.errorbar([at[value]] * len(some), y, errors, fmt="o", color="#0072B2", alpha=0.6)
    if few:
        medians = [statistics.median(e.mean(score) for e in levels[value]) for value in values]
        axes.plot(medians, "-" if numeric else "_", color="black", markersize=18)
        labels = [show(value)[-_MAX_LABEL:] for value in values]
        axes.set_xticks(range(len(values)), labels, rotation=45 * (len("".join(labels)) > 24))
        axes.margins(x=0.15)
    elif values[0] > 0 and values[-1] > 8 * values[0]:
        axes.set_xscale("log")
    axes.set_xlabel(key)
