"""report.html: one self-contained page for a run or a sweep."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2

from seqjax import files
from seqjax.config import flatten, show
from seqjax.errors import InputError
from seqjax.folder import RunFolder, SizeRecord, SweepFolder
from seqjax.formats.stored_ngrams import stored_ngrams
from seqjax.formats.stored_vectors import stored_vectors
from seqjax.groups import group
from seqjax.relevance import idle_keys
from seqjax.reports import plots
from seqjax.reports.effects import effects, varied_keys
from seqjax.reports.exhibits import exhibit_figures
from seqjax.reports.neighbours import neighbour_table, neighbourhoods, word_map
from seqjax.reports.ranking import Entry, comparable, entries, ranking
from seqjax.reports.style import Captioned, order
from seqjax.reports.tables import ranked_tables, search_tables
from seqjax.results import FAULTS, Run, read_folder
from seqjax.schema import EXAMPLE_MODELS, NEURAL_MODELS, PRETRAINERS, VECTOR_MODELS, Config

_MAX_CURVES = 10
_GENERATOR = "A report by seqjax"


def write_report(folder: RunFolder | SweepFolder) -> None:
    """Draws the folder's page from what it holds."""
    study = folder.gradients() if isinstance(folder, SweepFolder) else None
    page = _page(folder.path.resolve().name, read_folder(folder), study, folder.read_size_record())
    files.write_text(folder.report, page)


def write_comparison(runs: list[Run], path: Path) -> None:
    """Draws one page for runs from anywhere. It replaces no file but another such page."""
    if path.exists() and _GENERATOR.encode() not in path.read_bytes():
        raise InputError(f"{path} exists and is no report; choose another --out")
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write_text(path, _page("Runs compared", runs, None, None))


def _page(
    title: str, runs: list[Run], study: dict[str, Any] | None, sizes: SizeRecord | None
) -> str:
    compared = any("regime" in run.values for run in runs)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("seqjax.reports", "."), autoescape=True, trim_blocks=True
    )
    best = next((entry for entry in entries(runs) if entry.finished), None)
    tables = ranked_tables(runs) + search_tables(runs)
    of_text = not any(run.config.model.name in (*EXAMPLE_MODELS, *PRETRAINERS) for run in runs)
    figures = list(_comparison_figures(runs, study) if compared and of_text else _run_figures(runs))
    exhibits = best.first.folder.exhibits() if best else {}
    figures += exhibit_figures(exhibits)
    if best and best.first.folder.vectors_file.exists():
        vectors = stored_vectors(best.first.folder, subwords=False)
        found = neighbourhoods(vectors)
        tables.append(neighbour_table(found))
        caption = "Those words, placed so that distances match their unit vectors' as well as a "
        caption += "plane allows."
        figures.append(Captioned("A map of words", caption, word_map(vectors, found)))
    if best and best.first.folder.ngrams.exists():
        caption = "The count of each 1-, 2- and 3-gram of the training text, against its rank."
        curves = stored_ngrams(best.first.folder.ngrams).zipf
        figures.append(Captioned("Zipf's law", caption, plots.zipf(curves)))
    return templates.get_template("page.html").render(
        title="Softmax approximations compared" if compared else title,
        generator=_GENERATOR,
        example=best and best.first,
        several=len(runs) > 1,
        leader="best" if best and best.is_scored and comparable(entries(runs)) else "first",
        model=best and _model(best.first.config),
        tables=tables,
        heads={run.config.head.name for run in runs},
        failed=[run for run in runs if run.status in FAULTS],
        figures=figures,
        samples=[row for row in best.first.curve if "sample" in row][-10:] if best else [],
        translations=exhibits.get("translations"),
        settings=_settings(runs),
        sizes=sizes.describe() if sizes and sizes.values else None,
    )


def _model(config: Config) -> str:
    model = config.model
    if model.name in VECTOR_MODELS:
        return f"{model.name} vectors of {model.embed_size} dimensions"
    if model.name == "ngram":
        return f"{model.order}-gram model with {model.smoothing} smoothing"
    if model.name not in NEURAL_MODELS:
        start = model.pretrained or config.train.init_from
        return model.name + f" from {start}" * bool(start)
    kind = model.cell.upper() if model.name == "rnn" else model.name.capitalize()
    return f"{kind} language model with {model.num_layers} × {model.hidden_size} units"


def _comparison_figures(runs: list[Run], study: dict[str, Any] | None) -> Iterator[Captioned]:
    finished = ([e for e in some if e.finished] for some in ranking(runs).values())
    ranked = {str(some[0].regime): some for some in finished if some}
    if not ranked:
        return
    # A panel falls back on the other regime if its own did not run.
    steps, time = (ranked.get(name) or next(iter(ranked.values())) for name in ("steps", "time"))
    best = _best_of_each_head(steps)
    varied = " Each head is shown in its best variant." if len(best) < len(steps) else ""
    at = f"at equal {steps[0].regime}"
    yield Captioned(
        "Perplexity against time and steps",
        "Exact perplexity on a fixed part of the validation text, a line for each seed. "
        + (f"The runs are {at}. " if time is steps else f"Left: at equal time. Right: {at}. ")
        + "Time leaves out compiling, evaluating and saving."
        + varied,
        plots.curves({"train/seconds": _best_of_each_head(time), "step": best}),
    )
    yield Captioned(
        "Quality against cost",
        f"Perplexity on the whole validation text, {at}. Nothing measured lies below the dashed "
        "line.",
        plots.frontier(steps),
    )
    yield Captioned(
        "Speed and memory",
        "For the whole model. Scoring is exact, so the sampled heads pay for the full softmax "
        "there. Memory is what the compiled step needs: parameters, optimizer state and scratch.",
        plots.costs(sorted(steps, key=lambda entry: order(entry.head))),
    )
    if any(key.startswith("test/band/") for key in best[0].first.result):
        yield Captioned(
            "Perplexity by word frequency",
            f"Test tokens grouped by their word's rank in the training text, {at}." + varied,
            plots.bands(best),
        )
    if flat := [entry for entry in best if "test/log_z/mean" in entry.first.result]:
        yield Captioned(
            "The spread of log Z",
            f"Over test positions, {at}: the median, the quartiles, and the 5th and 95th "
            "percentiles. A head that stays near 0 is self-normalised. Negative sampling's scores "
            "are corrected by log(K q). Class, Huffman and adaptive heads have Z = 1 by design.",
            plots.log_z(flat),
        )
    if study:
        yield Captioned(
            "Sampled gradients against the exact one",
            f"The gradient for the hidden state at {study['positions']} validation positions of "
            f"the best {study['head']} model, over {study['draws']} draws of {study['noise']} "
            "noise. Every estimator sees the same scores, shifted so that log Z = 0. Negative "
            "sampling aims at other scores, log p − log(K q), so its gradient does not approach "
            "the exact one. A bias too small to measure is left out.",
            plots.gradients(study),
        )


def _best_of_each_head(ranked: list[Entry]) -> list[Entry]:
    best = [some[0] for some in group(ranked, lambda entry: entry.head).values()]
    return sorted(best, key=lambda entry: order(entry.head))


def _run_figures(runs: list[Run]) -> Iterator[Captioned]:
    ranked = next(iter(ranking(runs).values()), [])
    curved = [e for e in ranked if any(ranked[0].goal.key in row for row in e.first.curve)]
    if shown := curved[:_MAX_CURVES]:
        greedy = " Decoding is greedy here." * ("valid/bleu" in shown[0].first.result)
        yield Captioned(
            shown[0].goal.title,
            "Measured exactly, on a fixed part of the validation data"
            + (", for the first rows of the table." if len(ranked) > _MAX_CURVES else ".")
            + greedy,
            plots.curves({"train/seconds": shown, "step": shown}),
        )
    finished = [entry for entry in ranked if entry.is_scored]
    if comparable(finished) and (keys := varied_keys(finished)):
        yield Captioned(
            "The effect of each setting",
            "A dot for each finished point, with a 95% interval if it has several seeds; pruned "
            "and diverged points are left out. A black line is the median at each value; the "
            "other settings vary under it.",
            effects(finished, keys),
        )
    if len(runs) == 1 and sum("train/loss" in row for row in runs[0].curve) > 1:
        caption = "The objective that is trained on, which need not be a log-likelihood."
        yield Captioned("Training loss", caption, plots.training_loss(ranked[0]))


def _settings(runs: list[Run]) -> dict[str, str]:
    """The values that each key takes in the runs that it affects."""
    pairs = [
        (key, show(value))
        for run in runs
        for key, value in flatten(run.config).items()
        if key not in idle_keys(run.config) and value is not None
    ]
    by_key = group(dict.fromkeys(pairs), lambda pair: pair[0])
    return {key: ", ".join(value for _, value in by_key[key]) for key in sorted(by_key)}
