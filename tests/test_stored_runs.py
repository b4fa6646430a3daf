"""Run directories that releases 0.1.0 to 0.3.0 wrote, in format 1. Never regenerate them.

Each archive contains generated data and runs trained on it. `provenance.json` records the command
of each run. Reports and TensorBoard events are omitted. The paths in Orbax's `commit_success.txt`
are relative, and `checksums.json` describes the files after that change.

The literal losses and parameter paths in this file are part of the stored format. If a test fails,
restore compatibility or add a migration instead of changing them.
"""

import csv
import shlex
import tarfile
from pathlib import Path

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

import seqjax
from seqjax.cli.main import main
from seqjax.folder import RunFolder
from seqjax.tasks.registry import Tasks

pytestmark = pytest.mark.usefixtures("quick_compiles")

ARCHIVE_DIRECTORY = Path(__file__).parent / "fixtures" / "format1"
NCE_SWEEP_POINT = "compare_softmax/head.name=nce,regime=steps,train.steps=20"
SWEEP_COMMAND = """
    seqjax --config=compare_softmax --workdir=compare_softmax --sweep.head.name=full,nce
    --config.data.train=train.txt --config.data.valid=valid.txt --config.data.test=test.txt
    --config.model.hidden_size=4 --config.head.num_samples=4 --config.train.steps=20
    --config.train.batch_size=8 --config.train.seq_len=8 --config.eval.sample_tokens=0
"""

# For each release and run: the test file and the metric to recompute. None means that no file
# alone determines the stored score.
STORED_RUNS = {
    "0.1.0": {
        "lm_rnn": ("test.txt", "perplexity"),
        "lm_transformer": ("test.txt", "perplexity"),
        "lm_ngram": ("test.txt", "perplexity"),
        "skipgram": ("test.txt", "perplexity"),
    },
    "0.2.0": {
        "translate_rnn": ("test.pairs", "loss"),
        "translate_transformer": ("test.pairs", "loss"),
        "bert_pretrain": None,  # Its test pairs include sentences from the training text.
        "bert_finetune": ("test.csv", "loss"),
        "elmo": ("test.txt", "loss"),
        "classify_rnn": ("test.csv", "loss"),
        "tag_rnn": ("test.conll", "loss"),
        "tag_hmm": ("test.conll", "f1"),
        "forecast": ("test.tsv", "rmse"),
        "kernel_regression": ("test.tsv", "rmse"),
        "fasttext": ("test.txt", "loss"),
        "glove": None,
    },
    "0.3.0": {
        "gru_class": ("test.txt", "perplexity"),
        "feedforward_adaptive": ("test.txt", "perplexity"),
        "transformer_bfloat16": ("test.txt", "perplexity"),
        "custom": ("test.txt", "perplexity"),
        "skipgram_holdout": None,
        "cbow_word_paths": ("test.txt", "perplexity"),
        "translate_additive": ("test.pairs", "loss"),
        "elmo_balanced_class": ("test.txt", "perplexity"),
        "classify_decomposable": ("test-pairs.csv", "loss"),
        "classify_elmo": ("test-pairs.csv", "loss"),
        "classify_gpt": ("test.csv", "loss"),
        NCE_SWEEP_POINT: ("test.txt", "perplexity"),
    },
}
RELEASES = {name: release for release, runs in STORED_RUNS.items() for name in runs}
TEST_METRICS = {
    name: metric for runs in STORED_RUNS.values() for name, metric in runs.items() if metric
}

# The validation loss that release 0.3.0 reaches when it extends each run from step 20 to step 30.
# It depends on the optimizer state, the batch order and the dropout and noise streams.
RESUMED_LOSSES = {
    "gru_class": 1.975773,
    "feedforward_adaptive": 2.089294,
    "transformer_bfloat16": 1.810473,
    "custom": 2.002608,
    "skipgram_holdout": 2.517056,
    "cbow_word_paths": 2.491094,
    "translate_additive": 2.179032,
    "elmo_balanced_class": 2.398881,
    "classify_decomposable": 0.693884,
    "classify_elmo": 0.695479,
    "classify_gpt": 0.650974,
    NCE_SWEEP_POINT: 2.643251,
}
FAST_RESUME_RUNS = {"lm_rnn", "custom", "cbow_word_paths"}

# Parameter paths, in the shell's brace notation.
DENSE = "{kernel,bias}"
NORM = "{scale,bias}"
RECURRENT = "{input_kernel,recurrent_kernel,bias}"
ATTENTION = "{query,key,value,output}/" + DENSE
BLOCK = (
    "blocks_0/{attention/" + ATTENTION + ",{widen,narrow}/" + DENSE + ",norms_{0,2}/" + NORM + "}"
)
EMBEDDING = "embedding/rows"
HEAD = "head/{table,bias}/rows"
TIED_HEAD = "head/bias/rows"
CLASS_HEAD = "head/{table,bias,class_table,class_bias}/rows"
OUTPUT = "output/" + DENSE
RNN = [EMBEDDING, "body/layer_0/" + RECURRENT]
GPT = [EMBEDDING, "body/inputs/positions", "body/stack/" + BLOCK, "body/stack/final_norm/" + NORM]
BERT = [
    EMBEDDING,
    "body/{inputs/positions,segments}",
    "body/norm/" + NORM,
    "body/stack/" + BLOCK,
    "body/pooler/" + DENSE,
]
ELMO = [EMBEDDING, "body/{forward_0,backward_0}/" + RECURRENT]
RNN_ENCODER = [EMBEDDING, "body/layers_0/{forward,backward}/" + RECURRENT]
TRANSLATOR = [EMBEDDING, "source_embedding/rows", TIED_HEAD]
RNN_TRANSLATOR = [
    *TRANSLATOR,
    "body/{encoder_0/forward,encoder_0/backward,decoder_0}/" + RECURRENT,
    "body/{bridge,output}/" + DENSE,
]
PARAMETER_PATHS = {
    "lm_rnn": [*RNN, HEAD],
    NCE_SWEEP_POINT: [*RNN, HEAD],
    "gru_class": [
        EMBEDDING,
        "body/layer_{0,1}/{input_kernel,recurrent_kernel,bias,recurrent_bias}",
        CLASS_HEAD,
    ],
    "feedforward_adaptive": [
        EMBEDDING,
        "body/layer_0/" + DENSE,
        "head/shortlist/{table,bias}",
        "head/clusters_{0,1}/{table,bias,projection/kernel}",
    ],
    "lm_transformer": [*GPT, HEAD],
    "transformer_bfloat16": [*GPT, HEAD],
    "custom": [
        EMBEDDING,
        "body/offsets/rows",
        "body/Dense_0/" + DENSE,
        "head/Dense_{0,1}/" + DENSE,
    ],
    "skipgram": ["inputs/rows", HEAD],
    "skipgram_holdout": ["inputs/rows", HEAD],
    "cbow_word_paths": ["inputs/rows", HEAD],
    "fasttext": ["inputs/{words,ngrams}/rows", HEAD],
    "glove": ["{table,bias}/rows"],
    "translate_rnn": [*RNN_TRANSLATOR, "body/keys/" + DENSE],
    "translate_additive": [
        *RNN_TRANSLATOR,
        "body/additive/{query,key}/" + DENSE,
        "body/additive/v",
    ],
    "translate_transformer": [
        *TRANSLATOR,
        "body/{encoder,decoder}/" + BLOCK,
        "body/{encoder,decoder}/final_norm/" + NORM,
        "body/decoder/blocks_0/cross/" + ATTENTION,
        "body/decoder/blocks_0/norms_1/" + NORM,
    ],
    "bert_pretrain": [*BERT, TIED_HEAD, "{transform,next_sentence}/" + DENSE, "norm/" + NORM],
    "bert_finetune": [*BERT, OUTPUT],
    "classify_gpt": [*GPT, OUTPUT],
    "elmo": [*ELMO, TIED_HEAD],
    "elmo_balanced_class": [*ELMO, CLASS_HEAD],
    "classify_rnn": [*RNN_ENCODER, OUTPUT],
    "tag_rnn": [*RNN_ENCODER, OUTPUT],
    "classify_elmo": [
        *RNN_ENCODER,
        "body/elmo/{forward_0,backward_0}/" + RECURRENT,
        "body/mix/{bias,scale}",
        "body/words/rows",
        "body/compare/" + DENSE,
        OUTPUT,
    ],
    "classify_decomposable": [
        EMBEDDING,
        "body/project/" + DENSE,
        "body/{attend,compare,aggregate}/layer_{0,1}/" + DENSE,
        OUTPUT,
    ],
    "forecast": ["layers/layer_0/" + DENSE, OUTPUT],
    "kernel_regression": ["log_scale"],
}


@pytest.fixture
def extract_run(tmp_path, monkeypatch):
    """A function that extracts a run's archive into the working directory, and returns the run."""
    monkeypatch.chdir(tmp_path)

    def extract_archive(name):
        with tarfile.open(ARCHIVE_DIRECTORY / f"runs-{RELEASES[name]}.tar.xz") as archive:
            archive.extractall(tmp_path, filter="data")
        return RunFolder(Path(name))

    return extract_archive


def run_stored_command(run, *extra_flags):
    """Runs the command in the run's provenance.json, and returns the content of result.json."""
    main([*shlex.split(run.provenance()["command"])[1:], f"--workdir={run.path}", *extra_flags])
    return run.result()


def mark_slow_resumes(names):
    """Returns test parameters, marked `slow` unless the name is in `FAST_RESUME_RUNS`."""
    return [
        name if name in FAST_RESUME_RUNS else pytest.param(name, marks=pytest.mark.slow)
        for name in names
    ]


def expand_braces(pattern):
    """Returns the set of strings that `pattern` denotes: `a/{b,c}` gives `a/b` and `a/c`."""
    prefix, brace, remainder = pattern.rpartition("{")
    if not brace:
        return {pattern}
    alternatives, _, suffix = remainder.partition("}")
    return {
        path
        for alternative in alternatives.split(",")
        for path in expand_braces(prefix + alternative + suffix)
    }


@pytest.mark.parametrize("name", TEST_METRICS)
def test_evaluate_reproduces_stored_score(name, extract_run):
    test_file, metric = TEST_METRICS[name]
    expected = extract_run(name).result()[f"test/{metric}"]
    model = seqjax.load(name, trust_code=name == "custom")
    assert model.evaluate(test_file)[metric] == pytest.approx(expected, rel=1e-4)


def test_holdout_split_reproduces_stored_scores(extract_run):
    run = extract_run("skipgram_holdout")
    expected = run.result()
    run.result_file.unlink()
    result = run_stored_command(run)
    assert result["train/resumed_from_step"] == 20
    for key in ("valid/perplexity", "test/perplexity"):
        assert result[key] == pytest.approx(expected[key], rel=1e-4)


@pytest.mark.parametrize("name", ["skipgram", "fasttext", "glove", "skipgram_holdout"])
def test_stored_vectors_match_checkpoint(name, extract_run):
    run = extract_run(name)
    expected = seqjax.load_vectors(name).vectors
    run.vectors_file.unlink()
    np.testing.assert_allclose(seqjax.load_vectors(name).vectors, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", STORED_RUNS["0.1.0"])
def test_stored_command_only_writes_report(name, extract_run):
    run = extract_run(name)
    expected = run.result()
    assert run_stored_command(run) == expected
    assert f">{expected['test/perplexity']:.2f}<" in run.report.read_text("utf-8")


def test_stored_hmm_command_keeps_result(extract_run):
    run = extract_run("tag_hmm")
    expected = run.result()
    assert run_stored_command(run) == expected


def test_stored_sweep_command_retrains_nothing(extract_run, snapshot):
    sweep_directory = extract_run(NCE_SWEEP_POINT).path.parent
    results_file = sweep_directory / "results.csv"

    def read_results():
        return list(csv.DictReader(results_file.read_text("utf-8").splitlines()))

    def read_point_files():
        return {
            path: content
            for directory in sweep_directory.glob("*=*")
            for path, content in snapshot(directory).items()
            if path.name != ".lock"
        }

    expected_rows, expected_files = read_results(), read_point_files()
    results_file.unlink()
    main(shlex.split(SWEEP_COMMAND)[1:])
    assert read_point_files() == expected_files
    rows = read_results()
    assert [row["regime"] for row in rows] == ["steps", "steps", "time", "time"]
    report = (sweep_directory / "report.html").read_text("utf-8")
    for row, expected_row in zip(rows, expected_rows, strict=True):
        assert row.items() >= expected_row.items()
        assert f">{float(row['test/perplexity']):.2f}<" in report


@pytest.mark.parametrize("name", mark_slow_resumes(["lm_rnn", "lm_transformer", "skipgram"]))
def test_resuming_release_0_1_run_lowers_perplexity(name, extract_run):
    run = extract_run(name)
    stored_perplexity = run.result()["valid/perplexity"]
    result = run_stored_command(run, "--config.train.steps=200")
    assert (result["train/resumed_from_step"], result["train/steps"]) == (60, 200)
    assert result["valid/perplexity"] < stored_perplexity


@pytest.mark.parametrize(
    "name",
    mark_slow_resumes(
        name for name in [*STORED_RUNS["0.2.0"], "skipgram_holdout"] if name != "tag_hmm"
    ),
)
def test_resuming_starts_from_stored_checkpoint(name, extract_run):
    result = run_stored_command(extract_run(name), "--config.train.steps=21")
    assert (result["train/resumed_from_step"], result["train/steps"]) == (20, 21)


@pytest.mark.parametrize("name", mark_slow_resumes(RESUMED_LOSSES))
def test_resuming_release_0_3_run_reproduces_loss(name, extract_run):
    run = extract_run(name)
    result = run_stored_command(run, "--config.train.steps=30")
    assert (result["train/resumed_from_step"], result["train/steps"]) == (20, 30)
    losses = {row["step"]: row["valid/loss"] for row in run.metrics() if "valid/loss" in row}
    tolerance = 1e-2 if name == "transformer_bfloat16" else 5e-4
    assert losses[30] == pytest.approx(RESUMED_LOSSES[name], rel=tolerance)


@pytest.mark.parametrize("name", PARAMETER_PATHS)
def test_new_model_has_stored_parameter_paths(name, extract_run):
    task = Tasks()(extract_run(name).config())

    def initialize_params(batches):
        batch = jax.tree.map(lambda x: x[0], batches)
        carry = task.module.apply({}, task.batch_size, method="initial_state")
        return task.module.init(jax.random.key(0), batch, carry, method="loss")["params"]

    shapes = jax.eval_shape(initialize_params, task.batches(np.arange(1), 0))
    expected = {path for pattern in PARAMETER_PATHS[name] for path in expand_braces(pattern)}
    assert set(flatten_dict(shapes, sep="/")) == expected
