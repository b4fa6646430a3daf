"""The structure of training steps that are compiled for an H100."""

import math
import re

import jax
import pytest

import seqjax
from seqjax.compilation.step import compile_step
from seqjax.heads import HEADS
from seqjax.plan import make_plan
from seqjax.sweeps.grid import expand
from seqjax.tasks.registry import Tasks

pytestmark = [pytest.mark.cuda_compile, pytest.mark.slow]

LSTM = {"model.hidden_size": 256, "train.batch_size": 32, "train.seq_len": 32}
SEQ_LEN = 328  # No other axis of these models has this size.
TRANSFORMER = {
    "model.num_layers": 2,
    "model.hidden_size": 128,
    "model.num_heads": 2,
    "model.dropout": 0.1,
    "model.attention_dropout": 0.0,
    "train.batch_size": 4,
    "train.seq_len": SEQ_LEN,
    "train.dtype": "bfloat16",
}


def find_shapes(hlo, dtype=r"\w+"):
    matches = set(re.findall(rf"\b{dtype}\[([\d,]+)\]", hlo))
    return {tuple(map(int, match.split(","))) for match in matches}


def find_product_results(hlo):
    """Returns the result of each matrix product as text, such as `f32[8,128]`."""
    return re.findall(r"= \(?(\w+\[[\d,]+\]).*(?: dot\(|custom_call_target=\"__cublas)", hlo)


@pytest.mark.parametrize("head", HEADS)
def test_lstm_step_is_static_and_has_few_kernels(head, build_zipf_task):
    task = build_zipf_task(100_000, LSTM | {"head.name": head})
    step = compile_step(task, [task.config])
    assert step.counts.dynamic_loop_count == 0
    assert step.counts.conditional_count == (2 if head == "adaptive" else 0)
    assert step.counts.kernel_count <= (300 if head == "importance" else 400)
    assert not re.search(r"f32\[100000,256\]\S* copy\(", step.hlo)
    if head == "full":
        sizes = {
            size
            for shape in find_shapes(" ".join(find_product_results(step.hlo)))
            for size in shape
        }
        assert 100_096 in sizes and not sizes & {100_000, 257, 258, 259}


@pytest.mark.parametrize("head", ["class", "adaptive", "nce"])
def test_packed_step_is_static(head, build_zipf_task):
    task = build_zipf_task(
        30_011,
        {"head.name": head, "model.cell": "gru", "train.seq_len": 6, "train.batch_size": 100},
    )
    counts = compile_step(task, [task.config] * 3).counts
    assert counts.dynamic_loop_count == 0
    assert counts.conditional_count == (2 if head == "adaptive" else 0)


def compile_transformer(experiment, text_file, tmp_path, **overrides):
    lines = text_file.read_text().splitlines()
    path = tmp_path / "data.txt"
    if experiment == "translate_transformer":
        long_line = " ".join(["w1"] * (SEQ_LEN - 1))
        path.write_text("".join(f"{line}\t{line}\n" for line in [long_line] * 20 + lines))
    else:
        path.write_text("\n\n".join("\n".join(lines[start::20]) for start in list(range(20)) * 2))
    settings = TRANSFORMER | {"data.train": str(path), "data.tokenizer": "whitespace"} | overrides
    (point,) = expand(make_plan(seqjax.experiment(experiment), settings))
    return compile_step(Tasks()(point.config), [point.config])


def has_attention_matrix(hlo):
    return any(shape.count(SEQ_LEN) > 1 for shape in find_shapes(hlo))


@pytest.mark.parametrize("experiment", ["lm_transformer", "bert_pretrain", "translate_transformer"])
def test_attention_without_dropout_stores_no_weights(experiment, text_file, tmp_path):
    """The three models have causal, padded and packed batches."""
    step = compile_transformer(experiment, text_file, tmp_path)
    assert step.counts.dynamic_loop_count == 0
    assert any(SEQ_LEN in shape for shape in find_shapes(step.hlo, "bf16"))
    assert not has_attention_matrix(step.hlo)
    assert ("__cudnn$fmha" in step.hlo) == (jax.__version_info__ < (0, 12))


def test_short_float32_attention_stores_no_weights(text_file, tmp_path):
    overrides = {"train.seq_len": 100, "train.dtype": "float32"}
    hlo = compile_transformer("lm_transformer", text_file, tmp_path, **overrides).hlo
    assert max(shape.count(100) for shape in find_shapes(hlo)) == 1


def test_adaptive_products_have_padded_vocabularies(build_zipf_task):
    settings = {"head.name": "adaptive", "head.cutoffs": (801, 2100), "train.seq_len": 3}
    task = build_zipf_task(5000, settings | {"model.cell": "rnn"})
    shapes = find_shapes(" ".join(find_product_results(compile_step(task, [task.config]).hlo)))
    assert {size for shape in shapes for size in shape if size > 200} == {896, 1408, 2944}


def test_attention_with_dropout_stores_weights_and_bfloat16_activations(text_file, tmp_path):
    overrides = {"model.attention_dropout": 0.1, "model.ff_size": 3072, "train.batch_size": 24}
    hlo = compile_transformer("lm_transformer", text_file, tmp_path, **overrides).hlo
    assert has_attention_matrix(hlo)
    stored = " ".join(re.findall(r"= (.*?) (?:fusion|custom-call)\(", hlo))
    stored_sizes = {
        dtype: set(map(math.prod, find_shapes(stored, dtype))) for dtype in ("bf16", "f32")
    }
    assert 24 * SEQ_LEN * 3072 in stored_sizes["bf16"] - stored_sizes["f32"]
