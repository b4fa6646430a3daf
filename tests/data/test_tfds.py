import importlib
import json
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from tensorboardX.record_writer import RecordWriter

from seqjax import InputError
from seqjax.config import validate
from seqjax.data.sources import read_blocks
from seqjax.data.tfds import interleave_records
from seqjax.tasks.registry import Tasks


@pytest.fixture(scope="module")
def tfds():
    return pytest.importorskip("tensorflow_datasets")


@pytest.fixture
def prepared(tfds, tmp_path, monkeypatch):
    """A real set, written to a private data folder."""
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", tmp_path)

    class LocalLines(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        name, VERSION = "local_lines", "1.0.0"

        def _info(self):
            features = {
                "text": tfds.features.Text(),
                "title": tfds.features.Text(),
                "label": np.int64,
            }
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, dl_manager):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            return ((n, {"text": f"línea {n}", "title": "t", "label": n}) for n in range(10))

    offline = tfds.download.DownloadConfig(try_download_gcs=False)
    LocalLines(file_format="array_record").download_and_prepare(download_config=offline)


def lines(source):
    return sorted("".join(read_blocks(source)).splitlines())


@pytest.mark.slow
def test_a_prepared_set_is_read_by_split_slice_and_feature(prepared):
    assert lines("tfds:local_lines:train") == [f"línea {number}" for number in range(10)]
    assert len(lines("tfds:local_lines:1.0.0:train[:30%]")) == 3
    assert lines("tfds:local_lines:train:title") == ["t"] * 10
    for source, message in [
        ("tfds:local_lines", "tfds:NAME:SPLIT"),
        ("tfds:local_lines:dev", "dev"),
        ("tfds:local_lines:train:label", "name a text feature"),
    ]:
        with pytest.raises(InputError, match=message):
            lines(source)


@pytest.fixture
def tfrecord_shard(prepared, tmp_path):
    """Copies `local_lines` to a TFRecord dataset named `converted`, with TensorBoard's writer."""
    from array_record.python.array_record_data_source import ArrayRecordDataSource

    input_directory, output_directory = tmp_path / "local_lines/1.0.0", tmp_path / "converted/1.0.0"
    output_directory.mkdir(parents=True)
    shutil.copy(input_directory / "features.json", output_directory)
    metadata = json.loads((input_directory / "dataset_info.json").read_text())
    metadata |= {"name": "converted", "fileFormat": "tfrecord"}
    (output_directory / "dataset_info.json").write_text(json.dumps(metadata))
    shard = output_directory / "converted-train.tfrecord-00000-of-00001"
    payloads = ArrayRecordDataSource(list(input_directory.glob("*.array_record*")))
    writer = RecordWriter(str(shard))
    for index in range(len(payloads)):
        writer.write(payloads[index])
    writer.close()
    return shard


@pytest.mark.slow
@pytest.mark.parametrize("split", ["train", "train[3:7]", "train[:20%]+train[-1:]"])
def test_tfrecord_dataset_matches_array_record(tfrecord_shard, split):
    expected = list(read_blocks(f"tfds:local_lines:{split}"))
    assert list(read_blocks(f"tfds:converted:{split}")) == expected


def test_interleave_records_matches_tensorflow():
    """The expected order is the output of `tf.data.Dataset.interleave`."""
    sizes = 5, 0, 2, 7, 4, 1, 3
    shards = [iter(range(10 * index, 10 * index + size)) for index, size in enumerate(sizes)]
    expected = [0, 1, 20, 21, 2, 3, 30, 31, 4, 32, 33, 40, 41, 50, 34, 35, 42, 43, 60, 61, 36, 62]
    assert list(interleave_records(shards, cycle_length=3, block_length=2)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("byte_count", [0, 5, -1])
def test_read_blocks_raises_on_truncated_tfrecord(tfrecord_shard, byte_count):
    tfrecord_shard.write_bytes(tfrecord_shard.read_bytes()[:byte_count])
    with pytest.raises(InputError, match=f"{tfrecord_shard.name}.*truncated"):
        lines("tfds:converted:train")


@pytest.mark.parametrize(
    ("version", "message"),
    [
        ((3, 14, 0), "needs tensorflow_datasets: install seqjax with its tfds extra"),
        ((3, 15, 0), "no build for Python 3.15.*tfds extra on Python 3.14"),
    ],
)
def test_read_blocks_raises_without_tfds(monkeypatch, version, message):
    monkeypatch.setitem(sys.modules, "tensorflow_datasets", None)
    monkeypatch.setattr("seqjax.data.tfds.sys", SimpleNamespace(version_info=version))
    with pytest.raises(InputError, match=f"tfds:local_lines:train .*{message}"):
        lines("tfds:local_lines:train")


@pytest.mark.slow
def test_read_blocks_names_missing_builder_dependency(tfds, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    monkeypatch.setattr(tfds, "builder", lambda *_, **__: importlib.import_module("tensorflow"))
    with pytest.raises(InputError, match=r"needs tensorflow\. .*TFDS_DATA_DIR"):
        lines("tfds:local_lines:train")


@pytest.fixture
def rich(tfds, tmp_path, monkeypatch):
    """A real set with features for every task."""
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", tmp_path)
    kinds = tfds.features

    class LocalRich(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        name, VERSION = "local_rich", "1.0.0"

        def _info(self):
            features = {
                **{name: kinds.Text() for name in ("text", "de", "en")},
                "label": kinds.ClassLabel(names=["even", "odd"]),
                "tokens": kinds.Sequence(kinds.Text()),
                "tags": kinds.Sequence(kinds.ClassLabel(names=["O", "B-N"])),
                "x": np.float32,
                "y": np.int64,
            }
            features = kinds.FeaturesDict(features)
            return tfds.core.DatasetInfo(
                builder=self, features=features, supervised_keys=("en", "de")
            )

        def _split_generators(self, dl_manager):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            for n in range(60):
                texts = {"text": f"Línea {n}. Y dos.\n\n", "de": f"Nummer {n}", "en": f"number {n}"}
                tagged = {"tokens": ["línea", str(n)], "tags": [0, 1], "label": n % 2 if n else -1}
                yield n, texts | tagged | {"x": n / 2, "y": n}

    offline = tfds.download.DownloadConfig(try_download_gcs=False)
    LocalRich(file_format="array_record").download_and_prepare(download_config=offline)
    return "tfds:local_rich:train"


@pytest.mark.slow
def test_every_task_reads_a_set(rich):
    def data(name, **settings):
        base = {
            "model.name": name,
            "data.train": rich,
            "train.steps": 1,
            "train.batch_size": 2,
            "train.seq_len": 8,
        }
        return Tasks()(validate(base | {f"data.{key}": x for key, x in settings.items()})).data

    for name in "rnn", "ngram", "skipgram", "elmo", "bert_pretrain":
        assert "Línea" in data(name).vocabulary.words
    assert all(
        de == en.replace("number", "Nummer") for en, de in data("translate_rnn").splits["test"]
    )
    for name in "classify_rnn", "bert_finetune":
        splits = data(name).splits
        assert sum(map(len, splits.values())) == 59
        assert all(
            label == ["even", "odd"][int(text[6:-8]) % 2] for (text,), (label,) in splits["train"]
        )
    for name in "tag_rnn", "tag_hmm":
        assert {(x.inputs[0], *x.labels) for x in data(name).splits["train"]} == {
            ("línea", "O", "B-N")
        }
    x, y = data("kernel_regression").splits["train"].T
    assert (2 * x == y).all()
    assert data("forecast", columns=("x", "y")).splits["test"][:, 0].tolist() == [57, 58, 59]
