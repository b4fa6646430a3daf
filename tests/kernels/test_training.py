"""Whole training steps under each implementation."""

import jax
import numpy as np
import pytest

import seqjax
from seqjax import kernels
from seqjax.heads import HEADS
from seqjax.plan import make_plan
from seqjax.sweeps.grid import expand
from seqjax.tasks.registry import Tasks
from seqjax.training.engine import Engine, Setup
from seqjax.training.step import MAX_STEPS, Recipe

pytestmark = pytest.mark.usefixtures("quick_compiles")

SMALL = {"model.hidden_size": 16, "train.batch_size": 8, "train.seq_len": 8}
TRANSFORMER = SMALL | {"model.name": "transformer", "model.dropout": 0.3}


def compute_losses(task, implementation="auto", precision="highest", pack_size=1):
    """Returns the first six losses of the last run of a pack."""
    with kernels.select_implementation(implementation), jax.default_matmul_precision(precision):
        engine = Engine(
            task, [task.config] * pack_size, Setup(Recipe.of([task.config]), 1, pack_size)
        )
        return engine.advance(0, 6, np.ones((pack_size, MAX_STEPS)))()[-1, :, 0]


@pytest.mark.slow
@pytest.mark.parametrize("head", HEADS)
def test_packed_gpu_losses_match_reference(head, build_zipf_task):
    settings = {"head.name": head, "model.dropout": 0.1, "train.batch_size": 24, "train.seq_len": 4}
    task = build_zipf_task(1500, SMALL | settings | {"head.num_samples": 16})
    actual, expected = compute_losses(task, "gpu", pack_size=2), compute_losses(task, "reference")
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("experiment", "overrides"),
    [
        ("lm_feedforward", {"train.seq_len": 8}),
        ("lm_rnn", {"model.cell": "gru", "data.tokenizer": "char", "train.seq_len": 8}),
        ("lm_transformer", {"model.attention_dropout": 0, "train.seq_len": 8}),
        (
            "bert_pretrain",
            {"model.attention_dropout": 0, "model.num_layers": 2, "train.seq_len": 32},
        ),
        ("bert_finetune", {"model.attention_dropout": 0}),
        ("translate_transformer", {"model.attention_dropout": 0}),
        ("translate_rnn", {"model.attention": "additive", "model.embed_size": 16}),
        ("classify_rnn", {"model.embed_size": 16}),
        ("forecast", {}),
    ],
)
def test_bfloat16_gpu_losses_are_near_float32_losses(experiment, overrides, text_file, tmp_path):
    lines, path = text_file.read_text().splitlines(), tmp_path / "data.tsv"
    if experiment.startswith("translate"):
        path.write_text("".join(f"{line[:20]}\t{line[:12]}\n" for line in lines))
    elif experiment in ("bert_finetune", "classify_rnn"):
        path.write_text("".join(f"{line}\t{line[:2]}\n" for line in lines))
    else:
        path.write_text("\n\n".join("\n".join(lines[start::20]) for start in range(20)))
    settings = {"model.hidden_size": 16, "model.num_layers": 1, "train.batch_size": 8}
    if experiment != "forecast":
        settings |= {"data.train": str(path), "data.tokenizer": "whitespace"}

    def build_task(dtype):
        plan = make_plan(
            seqjax.experiment(experiment), settings | overrides | {"train.dtype": dtype}
        )
        return Tasks()(expand(plan)[0].config)

    actual = compute_losses(build_task("bfloat16"), "gpu")
    expected = compute_losses(build_task("float32"), "cpu")
    np.testing.assert_allclose(actual, expected, rtol=0.02)
    assert not np.array_equal(actual, expected)


def test_attention_dropout_is_independent_of_dropout(build_zipf_task):
    tasks = [
        build_zipf_task(
            50, TRANSFORMER | {"model.dropout": rate, "model.attention_dropout": attention}
        )
        for rate, attention in ((0.3, None), (0.3, 0), (0, 0.3), (0, 0))
    ]
    recipe = Recipe.of([task.config for task in tasks])
    engine = Engine(tasks[0], [task.config for task in tasks], Setup(recipe, 1, len(tasks)))
    losses = engine.advance(0, 6, np.ones((len(tasks), MAX_STEPS)))()[:, :, 0]
    assert len(set(losses[:, -1].tolist())) == len(tasks)
    np.testing.assert_allclose(losses[0], compute_losses(tasks[0], precision=None), rtol=1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("head", HEADS)
def test_losses_on_gpu_match_cpu_device(head, build_zipf_task):
    actual = compute_losses(build_zipf_task(1500, SMALL | {"head.name": head}))
    with jax.default_device(jax.devices("cpu")[0]):
        assert kernels.resolve_implementation() == "cpu"
        expected = compute_losses(build_zipf_task(1500, SMALL | {"head.name": head}))
    np.testing.assert_allclose(actual, expected, rtol=1e-4)
