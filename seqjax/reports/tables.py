"""The tables that the terminal and the page share."""

from collections.abc import Iterable
from typing import NamedTuple

from seqjax.goals import LABELS
from seqjax.groups import group
from seqjax.reports.ranking import Entry, comparable, entries, ranking
from seqjax.results import Run
from seqjax.schema import COUNTED_MODELS

_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"±": r"$\pm$", "<": "$<$", ">": "$>$"}
)


_DIGITS = {1: ".3f", 20: ".2f", 1e6: ".1f"}
_MORE = {
    **{name: LABELS[name] for name in ("bleu", "chrf", "f1", "matthews")},
    "next_sentence_accuracy": "next sentence",
    "k_step_rmse": "k-step RMSE",
    "fixed_rmse": "RMSE, fixed width",
    "log_score": "log score",
}


class Table(NamedTuple):
    """Text cells. The first column holds names, and the others numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]

    def latex(self) -> str:
        """A booktabs table."""
        header, *rows = (
            " & ".join(cell.translate(_LATEX) for cell in row) + r" \\"
            for row in (self.header, *self.rows)
        )
        start = rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}"
        lines = [start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
        return "\n".join(lines)


def ranked_tables(runs: list[Run]) -> list[Table]:
    """A table for each regime, best validation score first."""
    scores, counted = _columns(runs), all(run.config.model.name in COUNTED_MODELS for run in runs)
    tables = []
    for regime, ranked in ranking(runs).items():
        header = ["Head" if regime else "Run", "Rate", *scores, "Steps", "Train s", "Tokens/s"]
        rows = [header, *(_row(entry, scores.values()) for entry in ranked)]
        shown = [n for n, name in enumerate(header) if not (counted and name in ("Rate", "Steps"))]
        header, *rows = ([row[n] for n in shown] for row in rows)
        tables.append(Table(_title(regime, ranked), header, rows, _notes(ranked)))
    return tables


def _columns(runs: list[Run]) -> dict[str, str]:
    """The heading and the result's key of each score that is shown."""
    keys = dict.fromkeys(key for run in runs for key in run.result)
    goals = dict.fromkeys(entry.goal.name for entry in entries(runs) if entry.is_scored)
    names = {name: LABELS[name] for name in goals} | {"perplexity": "ppl"}
    columns = {
        f"{split.title()} {names[name]}": f"{split}/{name}"
        for name in goals
        for split in ("valid", "test")
    }
    shown = names | _MORE | ({} if "test/bleu" in keys else {"accuracy": "accuracy"})
    if not any(run.result.get("test/bleu") for run in runs):  # Outputs of under four words.
        del shown["bleu"]
    if any(run.config.data.tokenizer in ("char", "bpe") for run in runs):
        shown["bits_per_character"] = "bits/char"
    columns |= {f"Test {label}": f"test/{name}" for name, label in shown.items()}
    columns |= {
        key.split("/")[1]: key
        for key in keys
        if key.count("/") == 2 and key.endswith(("/accuracy", "/spearman"))
    }
    return {heading: key for heading, key in columns.items() if key in keys}


def search_tables(runs: list[Run]) -> list[Table]:
    """In a comparison that swept the learning rate, the validation score at each rate."""
    searched = [e for e in entries(runs) if e.regime and "optim.learning_rate" in e.first.values]
    rates = sorted({entry.first.values["optim.learning_rate"] for entry in searched})
    tables = []
    for regime, some in sorted(group(searched, lambda entry: entry.regime).items()):
        rows = []
        for label, tried in group(some, lambda entry: entry.label).items():
            cells = {e.first.values["optim.learning_rate"]: _score(e, e.goal.key) for e in tried}
            rows.append([label, *(cells.get(rate, "") for rate in rates)])
        title = f"{some[0].goal.title} by learning rate, at equal {regime}"
        tables.append(Table(title, ["Head", *(f"{rate:g}" for rate in rates)], rows, []))
    return tables


def _title(regime: str | None, ranked: list[Entry]) -> str:
    train, seeds = ranked[0].first.config.train, sorted({len(entry.runs) for entry in ranked})
    if regime == "steps":
        title = "Equal steps: " + (
            f"{train.steps:,}" if train.steps else f"{train.epochs:g} epochs"
        )
    else:
        title = f"Equal training time: {train.seconds:g} s" if regime else "Results"
    counts = " or ".join(map(str, seeds))
    return title + (f" (mean of {counts} seeds ± 95% interval)" if seeds[-1] > 1 else "")


def _notes(ranked: list[Entry]) -> list[str]:
    """What the reader must know before trusting a row."""
    notes = []
    if not comparable(ranked):
        notes.append(
            "The runs differ in their data, their vocabulary or what they predict, so their "
            "scores do not compare. Only like runs are ranked."
        )
    if len(ranked) > 1 and not any(e.goal.key in run.result for e in ranked for run in e.runs):
        notes.append("No run has a validation score, so they are not ranked.")
    if len(ranked) > 1 and ranked[0].regime == "time" and len(ranked[0].runs) == 1:
        notes.append("One timed run each: a close order may not repeat. Try --sweep.seed=0,1,2.")
    covered = {
        f"{key.split('/')[1]} {value:.1%} (limit {run.config.eval.limit or 'none'})"
        for run in (entry.first for entry in ranked)
        for key, value in run.result.items()
        if key.endswith("/coverage")
    }
    if covered:
        notes.append(f"Coverage: {', '.join(sorted(covered))}.")
    signatures = {run.result.get("test/bleu_signature") for entry in ranked for run in entry.runs}
    notes += [f"BLEU: {signature}" for signature in sorted(filter(None, signatures))]
    for entry in (entry for entry in ranked if entry.finished):
        if note := entry.first.result.get("notes"):
            notes.append(f"{entry.label}: {note}")
        if not entry.has("train/steps"):
            continue
        best, last = entry.mean("train/best_step"), entry.mean("train/steps")
        if best < last:
            notes.append(f"{entry.label}: scored at its best step, {best:,.0f} of {last:,.0f}.")
        if any(run.provenance.get("extended_from") for run in entry.runs):
            notes.append(f"{entry.label}: extended from a shorter run, so its schedule differs.")
        unigram = "valid/unigram_perplexity"
        if entry.has(unigram) and entry.mean("valid/perplexity") > entry.mean(unigram):
            notes.append(
                f"{entry.label}: validates worse than the unigram model; is the rate too high?"
            )
    return notes


def _row(entry: Entry, scores: Iterable[str]) -> list[str]:
    config = entry.first.config
    rate = f"{config.optim.learning_rate:g}" * (config.model.name not in COUNTED_MODELS)
    costs = [
        f"{entry.mean(key):,.{digits}f}" if entry.has(key) else _status(entry) * (digits > 0)
        for key, digits in (
            ("train/steps", 0),
            ("train/seconds", 2),
            ("train/tokens_per_second", 0),
        )
    ]
    return [entry.label, rate, *(_score(entry, key) for key in scores), *costs]


def _status(entry: Entry) -> str:
    return next((run.status for run in entry.runs if not run.finished), "")


def _score(entry: Entry, key: str) -> str:
    if not entry.has(key):
        return _status(entry)
    mean, interval = entry.mean(key), entry.interval(key)
    digits = next((form for limit, form in _DIGITS.items() if abs(mean) < limit), ".2g")
    digits = ".3f" if "bits" in key else digits
    return f"{mean:{digits}}" + (f" ± {interval:{digits}}" if len(entry.runs) > 1 else "")
