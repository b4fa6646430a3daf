"""What a report shows of word vectors: some words' neighbours, and a map of them."""

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist

from seqjax.reports.style import canvas, svg
from seqjax.reports.tables import Table
from seqjax.vectors.cosines import unit
from seqjax.vectors.space import WordVectors

_QUERIES, _NEIGHBOURS, _COMMON = 10, 6, 30_000


def neighbourhoods(vectors: WordVectors) -> dict[str, list[str]]:
    """The common words nearest to a few, whose frequency ranks are spread evenly on a log scale."""
    common = WordVectors(vectors.words[:_COMMON], vectors.vectors[:_COMMON])
    ranks = np.geomspace(len(common) / 100 + 1, len(common) / 4 + 1, _QUERIES).astype(int)
    words = (common.words[rank - 1] for rank in ranks)
    return {word: [near for near, _ in common.similar(word, _NEIGHBOURS)] for word in words}


def neighbour_table(found: dict[str, list[str]]) -> Table:
    rows = [[word, ", ".join(near)] for word, near in found.items()]
    return Table("Nearest neighbours", ["Word", "Nearest by cosine"], rows, [])


@svg
def word_map(vectors: WordVectors, found: dict[str, list[str]]) -> Figure:
    """The words on a plane, each in the colour of the query that found it."""
    colours = {w: f"C{n}" for n, query in enumerate(found) for w in (query, *found[query])}
    points_W2 = _layout(unit(np.stack([vectors[word] for word in colours])))
    figure, (axes,) = canvas(height=6.5)
    axes.scatter(*points_W2.T, s=6, c=list(colours.values()))
    for (word, colour), point in zip(colours.items(), points_W2, strict=True):
        style = {"color": colour, "fontsize": 8, "weight": "bold" if word in found else None}
        axes.annotate(word[:24], point, (0, 3), textcoords="offset points", ha="center", **style)
    axes.set_axis_off()
    return figure


def _layout(unit_WD: np.ndarray) -> np.ndarray:
    """Multidimensional scaling by stress majorisation, from the first two principal components."""
    left, sizes, _ = np.linalg.svd(np.pad(unit_WD - unit_WD.mean(0), ((0, 1), (0, 1))))
    points_W2, wanted_WW = left[:-1, :2] * sizes[:2], cdist(unit_WD, unit_WD)
    for _ in range(200):
        ratios_WW = wanted_WW / np.maximum(cdist(points_W2, points_W2), 1e-9)
        np.fill_diagonal(ratios_WW, 0)
        points_W2 = (np.diag(ratios_WW.sum(1)) - ratios_WW) @ points_W2 / len(points_W2)
    return points_W2
