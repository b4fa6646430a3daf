"""Those that compare with `transformers` are skipped without it, or without the Hub."""

import json
import shutil

import numpy as np
import pytest
from flax.traverse_util import unflatten_dict

import seqjax
from seqjax.data.framing import frame_texts
from seqjax.data.packing import lay
from seqjax.data.ragged import Ragged
from seqjax.formats.bert import Checkpoint
from seqjax.formats.bert_export import export
from seqjax.origins import open_origin
from seqjax.plan import make_plan
from seqjax.sweeps.grid import expand
from seqjax.tasks.masked import MaskedScorer

pytestmark = pytest.mark.usefixtures("quick_compiles")

PAIRS = [("The café's owner unhurriedly left.", "ΟΔΟΣ 你好, w1!"), ("w2 w3", "No")]
QUICK = {"train.steps": 150, "train.eval_every": 150}


@pytest.fixture(scope="module")
def transformers():
    return pytest.importorskip("transformers"), pytest.importorskip("torch")


@pytest.fixture(scope="module")
def pretrained(text_file, tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("bert"), text_file.read_text().splitlines()
    (folder / "text").write_text(
        "".join(line + "\n" * (1 + (n % 10 == 9)) for n, line in enumerate(lines))
    )
    small = {
        "model.hidden_size": 32,
        "model.num_layers": 1,
        "train.seq_len": 32,
        "model.tie_weights": False,
    }
    seqjax.run("bert_pretrain", folder / "run", QUICK | small | {"data.train": folder / "text"})
    seqjax.load(folder / "run").export(folder / "export")
    return folder


def assert_agrees(transformers, name, module, params, codec):
    library, torch = transformers
    given = library.AutoTokenizer.from_pretrained(name)(
        *map(list, zip(*PAIRS, strict=True)), padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        theirs = library.BertForPreTraining.from_pretrained(name)(
            **given, output_hidden_states=True
        )
    ids, width = (
        frame_texts(codec.encode, codec.vocabulary.ids["[CLS]"], PAIRS, 64).ids,
        given.input_ids.shape[1],
    )
    text, places = (
        lay(ids, width, Ragged.singles([0, 1])),
        codec.vocabulary.encode(codec.tokenizer.wordpiece.pieces),
    )
    assert (places[given.input_ids] == text.ids)[text.real].all() and not text.real.all()

    def outputs(model):
        every = np.tile(np.arange(width), (2, 1))
        (words, pairs), (table, bias) = model.outputs(text, every), model.head.weights()
        return model.body.tokens(text, every), (words @ table.T + bias)[..., places], pairs

    hidden, words, pairs = module.apply({"params": params}, method=outputs)
    np.testing.assert_allclose(
        hidden[text.real], theirs.hidden_states[-1][text.real], atol=1e-4, rtol=0
    )
    np.testing.assert_allclose(
        words[text.real], theirs.prediction_logits[text.real], atol=1e-4, rtol=0
    )
    np.testing.assert_allclose(pairs, theirs.seq_relationship_logits, atol=1e-4, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["google/bert_uncased_L-2_H-128_A-2", "google-bert/bert-base-uncased"]
)
def test_a_checkpoint_agrees_with_transformers_before_and_after_export(
    transformers, name, tmp_path
):
    try:
        pytest.importorskip("huggingface_hub").hf_hub_download(name, "config.json")
    except OSError as error:
        pytest.skip(f"the Hub does not give {name}: {error}")
    origin = open_origin(name)
    config = expand(make_plan(seqjax.experiment("bert_pretrain"), {"model.pretrained": name}))[
        0
    ].config
    (codec,), weights = origin.codecs, origin.weights(config)
    del weights["head", "table", "rows"]
    module = MaskedScorer(config, codec.vocabulary, None).module
    assert_agrees(transformers, name, module, unflatten_dict(weights), codec)
    export(tmp_path, weights, config.model, codec, "BertForPreTraining")
    assert_agrees(transformers, tmp_path, module, unflatten_dict(weights), codec)


@pytest.mark.slow
def test_our_own_run_loads_in_transformers(transformers, pretrained):
    model = seqjax.load(pretrained / "run")
    assert_agrees(transformers, pretrained / "export", model.module, model.params, model.codec)


def test_pretraining_beats_the_unigram_model_and_fills_masks(pretrained):
    model = seqjax.load(pretrained / "run")
    assert model.result["valid/loss"] < 0.9 * model.result["valid/unigram_loss"]
    plain, empty, filled, long = model.predict(
        ["No  mask", "", "W1 [MASK], [MASK]", "w1 w2 [MASK] " * 40]
    )
    assert (plain, empty) == ("No  mask", "") and filled.startswith("W1 w") and ", w" in filled
    assert "[" not in filled + long and len(long.split()) == 120


@pytest.mark.slow
def test_a_run_and_its_export_fine_tune_alike(pretrained, tmp_path):
    rows = (f"w{n % 7} w{n % 11}\tw{n % 5}\t{n % 5 % 2}\n" for n in range(385))
    (tmp_path / "pairs.tsv").write_text("premise\thypothesis\tlabel\n" + "".join(rows))
    found = []
    for start in "run", "export":
        settings = {"data.train": tmp_path / "pairs.tsv", "model.pretrained": pretrained / start}
        assert seqjax.run("bert_finetune", tmp_path / start, QUICK | settings)["test/accuracy"] == 1
        found.append(seqjax.load(tmp_path / start).predict("w1 w2\tw3", probabilities=True))
    assert found[0] == pytest.approx(found[1], abs=1e-4)
    seqjax.load(tmp_path / "export").export(tmp_path / "tuned")
    pytest.importorskip("torch")
    library = pytest.importorskip("transformers")
    theirs = library.pipeline("text-classification", str(tmp_path / "tuned"), top_k=None)(
        {"text": "w1 w2", "text_pair": "w3"}
    )
    assert {x["label"]: x["score"] for x in theirs} == pytest.approx(found[1], abs=1e-4)


def test_export_replaces_only_an_earlier_export(pretrained, tmp_path):
    model = seqjax.load(pretrained / "run")
    model.export(tmp_path / "out")
    model.export(tmp_path / "out")
    (tmp_path / "out" / "notes.txt").write_text("mine")
    with pytest.raises(seqjax.InputError, match="no earlier export"):
        model.export(tmp_path / "out")
    assert (tmp_path / "out" / "notes.txt").exists()


def test_other_architectures_and_pickles_are_refused(pretrained, tmp_path):
    folder = shutil.copytree(pretrained / "export", tmp_path / "copy")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(seqjax.InputError, match="pickled weights are not read"):
        Checkpoint(str(folder))
    (folder / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    with pytest.raises(seqjax.InputError, match="its model_type is gpt2"):
        Checkpoint(str(folder))


@pytest.mark.parametrize(
    ("gap", "message"), [("\n", "a single document"), ("\n\n", "no document with two sentences")]
)
def test_a_corpus_without_both_kinds_of_pair_is_refused(text_file, tmp_path, gap, message):
    (tmp_path / "text").write_text(text_file.read_text().replace("\n", gap))
    with pytest.raises(seqjax.InputError, match=message):
        seqjax.run("bert_pretrain", tmp_path / "run", {"data.train": tmp_path / "text"})
