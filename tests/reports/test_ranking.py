import csv

import pytest

from seqjax.config import validate
from seqjax.folder import SweepFolder
from seqjax.reports.tables import ranked_tables, search_tables
from seqjax.results import Run, write_results


def run(head, rate, seed, valid, test=1.0, **more):
    values = {"head.name": head, "optim.learning_rate": rate, "seed": seed, **more}
    costs = {"train/steps": 9, "train/seconds": 1.0, "train/tokens_per_second": 5}
    costs |= {"train/best_step": 9 if head == "full" else 3, "valid/unigram_perplexity": 100}
    result = {"status": "finished", "valid/perplexity": valid, "test/perplexity": test, **costs}
    config = validate({"train.steps": 9, **values})
    result = result if valid else {"status": "diverged"}
    return Run("name", None, values | {"regime": "steps"}, config, {}, result, [])


def test_rates_are_chosen_on_validation_and_seeds_give_an_interval():
    runs = [
        *(run("full", 0.1, seed, 100.0 + seed, test=300.0) for seed in range(3)),
        *(run("full", 0.2, seed, 110.0, test=50.0) for seed in range(3)),
        *(run("nce", 0.1, seed, 90.0) for seed in range(3)),
        *(run("nce", 0.2, seed, 30.0 if seed else None) for seed in range(3)),
        run("class", 0.1, 0, None),
    ]
    (table,) = ranked_tables(runs)
    assert [row[:3] for row in table.rows] == [
        ["nce", "0.1", "90.0 ± 0.0"],
        ["full", "0.1", "101.0 ± 2.5"],  # t(0.975, 2) = 4.30, over the square root of 3.
        ["class", "0.1", "diverged"],
    ]
    assert table.notes == [
        "nce: scored at its best step, 3 of 9.",
        "full: validates worse than the unigram model; is the rate too high?",
    ]
    assert search_tables(runs)[0].rows[0] == ["nce", "90.0 ± 0.0", "diverged"]
    assert r"101.0 $\pm$ 2.5" in table.latex()


@pytest.mark.parametrize("text", ["=1+1.txt", "@a", "-b"])
def test_text_stays_text_in_the_spreadsheet(text, tmp_path):
    write_results(SweepFolder(tmp_path), [run("full", 0.1, 0, -5.5, **{"data.train": text})])
    with (tmp_path / "results.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (row["data.train"], row["valid/perplexity"]) == (f"'{text}", "-5.5")
