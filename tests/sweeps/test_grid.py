import pytest
from scipy import stats

import seqjax
from seqjax.cli.overrides import split_overrides
from seqjax.plan import make_plan, shipped
from seqjax.sweeps.grid import expand


def points(overrides, name="lm_rnn"):
    return expand(make_plan(seqjax.experiment(name), overrides))


@pytest.mark.parametrize("name", shipped())
def test_shipped_experiments_are_valid(name):
    assert points({}, name)


def test_points_are_named_by_the_settings_that_affect_them():
    grid = points({"sweep.head.name": ["full", "nce"], "sweep.head.num_samples": ["8", 16]})
    assert [point.name for point in grid] == [
        "head.name=full",
        "head.name=nce,head.num_samples=8",
        "head.name=nce,head.num_samples=16",
    ]


def test_a_path_as_a_value_gives_one_short_folder_name():
    names = [p.name for p in points({"sweep.data.train": ["../a/b", "x" * 300, "x" * 301]})]
    assert len(set(names)) == 3 and all("/" not in name and len(name) <= 200 for name in names)


def test_a_budget_replaces_the_experiments_own_also_in_python():
    config = seqjax.experiment("lm_rnn")
    config.train.steps = 5
    for (point,) in (points({"train.steps": "5"}), expand(make_plan(config, {}))):
        assert (point.config.train.steps, point.config.train.epochs) == (5, None)


def test_dependent_defaults_follow_overrides():
    (point,) = points({"model.hidden_size": 7, "data.train": "a.txt", "optim.name": "adagrad"})
    config = point.config
    assert (config.model.embed_size, config.optim.learning_rate) == (7, 0.1)
    assert (config.data.tokenizer, config.data.lowercase) == ("whitespace", False)


def test_a_comparison_gives_each_head_its_rate_unless_the_user_sets_one():
    def rates(overrides):
        grid = points({"compare.learning_rates.nce": 0.5} | overrides, "compare_softmax")
        return {point.config.head.name: point.config.optim.learning_rate for point in grid}

    assert len(rates({})) == 7 and rates({})["nce"] == 0.5 != rates({})["full"]
    assert rates({"head.name": "nce"}) == {"nce": 0.5}
    assert rates({"optim.name": "sgd"})["full"] == 20
    grid = points({"optim.learning_rate": 0.3}, "compare_softmax")
    assert {point.config.optim.learning_rate for point in grid} == {0.3}


def test_only_keys_that_the_user_set_must_have_an_effect():
    assert len(points({"sweep.head.name": ["full", "class"]}, "compare_softmax")) == 2
    assert len(points({"head.cutoffs": [10]}, "compare_softmax")) == 7


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model.hiden_size": 3}, "model.hiden_size; did you mean model.hidden_size"),
        ({"learning_rate": 3}, "did you mean optim.learning_rate"),
        ({"sweep.head.nmae": ["a"]}, "did you mean head.name"),
        ({"sweep.seed": []}, "needs a list of values"),
        ({"model.cell": "lsmt"}, "model.cell cannot be 'lsmt'.*'lstm'"),
        ({"model.dropout": "1"}, "model.dropout cannot be '1'"),
        ({"optim.learning_rate": "nan"}, "finite"),
        ({"head.num_samples": 5}, "head.num_samples has no effect with head.name=full"),
        ({"sweep.head.noise": ["uniform"]}, "head.noise has no effect"),
        ({"model.residual": True}, "no effect with model.num_layers=1"),
        ({"model.tie_weights": True, "head.name": "huffman"}, "a row for each word"),
        ({"model.tie_weights": True, "model.embed_size": 3}, "model.embed_size"),
        ({"head.name": "adaptive", "head.cutoffs": [9, 3]}, "must rise"),
        ({"train.steps": 3, "train.epochs": 1}, "not both"),
        ({"sweep.model.dropout": "uniform(0.3,0.3)"}, "empty range"),
        ({"sweep.model.dropout": "loguniform(0,0.3)"}, "LOW must be above 0"),
        ({"sweep.seed+model.cell": [(1, "gru"), (2,)]}, "rows of 2 values"),
        ({"sweep.seed+model.cell": [(1, "gru")], "sweep.seed": [1]}, "seed is in two axes"),
        ({"sweep.seed@model.cell:gru": [1]}, "no point meets its condition"),
        ({"sweep.seed": range(101), "sweep.model.hidden_size": range(1, 101)}, "10,000 points"),
        ({"search.trials": 3, "sweep.model.cell": ["gru"]}, "search.trials has no effect"),
        ({"slurm.gpus": 1}, "slurm.gpus has no effect without launch.on=slurm"),
        ({"launch.coordinator": "127.0.0.1:1"}, "needs launch.hosts"),
    ],
)
def test_bad_settings_are_refused_by_name(overrides, message):
    with pytest.raises(seqjax.InputError, match=message):
        points(overrides)


def test_zipped_and_conditional_axes():
    flags = [
        "--sweep.head.name+head.cutoffs=(adaptive,(5,9)),(adaptive,[7]),(full,())",
        "--sweep.optim.learning_rate@head.name:full=1,2",
        "--sweep.optim.learning_rate=3",
    ]
    assert [point.name for point in points(split_overrides(flags)[0])] == [
        "head.cutoffs=(5,9),head.name=adaptive,optim.learning_rate=3",
        "head.cutoffs=(7),head.name=adaptive,optim.learning_rate=3",
        "head.name=full,optim.learning_rate=1",
        "head.name=full,optim.learning_rate=2",
    ]


def test_ranges_follow_their_distributions_and_more_trials_keep_the_first():
    space = {
        "sweep.optim.learning_rate": "loguniform(1e-4,1)",
        "sweep.model.num_layers": "int(1,3)",
    }
    space |= {"sweep.model.dropout": "uniform(0,0.5)"}
    many = points(space | {"search.trials": 300})
    assert many[:16] == points(space) != points(space | {"search.seed": 1})
    rates, layers, dropouts = zip(*(point.values.values() for point in many), strict=True)
    assert stats.kstest(rates, stats.loguniform(1e-4, 1).cdf).pvalue > 0.01
    assert stats.kstest(dropouts, stats.uniform(0, 0.5).cdf).pvalue > 0.01
    assert set(layers) == {1, 2, 3} and min(map(layers.count, layers)) > 75


def test_a_grid_crosses_its_lists_with_the_draws_and_a_random_search_only_its_seeds():
    space = {"sweep.optim.learning_rate": "uniform(1,2)", "search.trials": 6, "sweep.seed": [0, 1]}
    cells = {"sweep.model.cell": ["gru", "rnn"]}
    assert len(points(space | cells)) == 6 * 2 * 2
    space["search.method"] = "random"
    narrow, wide = (
        points(space | cells),
        points(space | {"sweep.model.cell": ["lstm", "gru", "rnn"]}),
    )
    assert len(narrow) == len(wide) == 6 * 2
    assert all(point in narrow or point.values["model.cell"] == "lstm" for point in wide)
