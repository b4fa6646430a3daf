"""Kills, full disks and damaged files. A limit on the size of files stands in for a full disk."""

import contextlib
import csv
import errno
import html
import logging
import os
import resource
import shutil
import signal
import struct
import subprocess
import sys
import tarfile
from pathlib import Path

import jax
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import masked_crc32c

import seqjax
from seqjax import files, schema
from seqjax.cli.main import main
from seqjax.data import cache, sources
from seqjax.data.corpus import load_corpus
from seqjax.folder import RunFolder
from seqjax.formats.stored_ngrams import store_ngrams, stored_ngrams
from seqjax.formats.word_vectors import write_vectors
from seqjax.models.ngram import estimate
from seqjax.reports import page
from seqjax.training.checkpoints import Checkpoints
from seqjax.training.metrics import MetricsLog
from seqjax.vectors.space import WordVectors

DAMAGE = {
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path: os.truncate(path, 0),
    "missing": Path.unlink,
    "changed": lambda path: path.write_bytes(path.read_bytes()[::-1]),
}


@contextlib.contextmanager
def full_disk(size):
    """No file can grow beyond `size` bytes. Python would cut short the bytecode that it writes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


def largest(folder):
    return max((p for p in folder.rglob("*") if p.is_file()), key=lambda p: p.stat().st_size)


def assert_same_parameters(one, other):
    jax.tree.map(np.testing.assert_array_equal, seqjax.load(one).params, seqjax.load(other).params)


@pytest.fixture
def warnings(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("seqjax"), "propagate", True)
    return lambda: " ".join(r.getMessage() for r in caplog.records if r.levelno == logging.WARNING)


@pytest.fixture
def no_reports(monkeypatch):
    monkeypatch.setattr(page, "write_report", lambda folder: None)


@pytest.fixture(scope="module")
def longer(tiny):
    return tiny | {"train.steps": 90}


@pytest.fixture(scope="module")
def extended(finished_run, longer, tmp_path_factory):
    """A finished run with checkpoints at steps 60 and 90."""
    folder = shutil.copytree(finished_run, tmp_path_factory.mktemp("extended") / "run")
    seqjax.run("lm_rnn", folder, longer)
    return folder


@pytest.fixture
def run(extended, tmp_path):
    return RunFolder(shutil.copytree(extended, tmp_path / "run"))


@pytest.mark.parametrize("how", DAMAGE)
def test_damage_to_any_file_of_a_checkpoint_sets_it_aside(how, extended, snapshot, tmp_path):
    folder, whole = tmp_path / "checkpoints", extended / "checkpoints/90"
    shutil.copytree(extended / "checkpoints/60", folder / "60")
    names = [p.relative_to(whole) for p in snapshot(whole) if p.name != "checksums.json"]
    for name in names:
        DAMAGE[how](shutil.copytree(whole, folder / "90") / name)
        with Checkpoints(folder) as checkpoints:
            assert checkpoints.latest_step == checkpoints.progress().step == 60, name
    assert len(list(tmp_path.glob("checkpoints-damaged/*"))) == len(names) > 10


@pytest.mark.parametrize("how", DAMAGE)
def test_a_checkpoint_without_checksums_is_judged_by_reading_it(how, tmp_path, capfd):
    with tarfile.open(Path(__file__).parent / "fixtures/format1/runs-0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    whole, folder = tmp_path / "lm_rnn/checkpoints/60", tmp_path / "checkpoints"
    for pattern in ("params/d/*", "training/manifest.ocdbt", "*/_METADATA", "progress/metadata"):
        DAMAGE[how](min(shutil.copytree(whole, folder / "60").glob(pattern)))
        with Checkpoints(folder) as checkpoints:
            assert checkpoints.latest_step is None, pattern
    assert "Traceback" not in capfd.readouterr().err


def test_a_checkpoint_that_lacks_only_its_records_is_not_deleted(run):
    for name in "checksums.json", "commit_success.txt":
        (run.checkpoints / "90" / name).unlink(missing_ok=True)
    with Checkpoints(run.checkpoints):
        assert list(run.path.glob("checkpoints*/90/params"))


def test_a_checkpoint_that_a_kill_left_without_checksums_gets_them(run):
    sealed = (file := run.checkpoints / "90/checksums.json").read_bytes()
    file.unlink()
    with Checkpoints(run.checkpoints):
        assert file.read_bytes() == sealed


def test_damaged_checksums_alone_lose_no_checkpoint(run, extended):
    DAMAGE["truncated"](run.checkpoints / "90/checksums.json")
    assert_same_parameters(run.path, extended)


def test_a_run_goes_on_from_the_checkpoint_before_a_damaged_one(
    run, longer, extended, finished_run, warnings, losses, no_reports
):
    run.result_file.unlink()
    DAMAGE["truncated"](damaged := largest(run.checkpoints / "90/params"))
    content = damaged.read_bytes()
    assert_same_parameters(run.path, finished_run)
    assert "90 is damaged, and is passed over" in warnings() and damaged.exists()

    assert seqjax.run("lm_rnn", run.path, longer)["train/resumed_from_step"] == 60
    assert_same_parameters(run.path, extended)
    assert losses(run.path) == losses(extended)
    aside = run.path / "checkpoints-damaged"
    assert (aside / damaged.relative_to(run.checkpoints)).read_bytes() == content
    assert str(aside / "90") in warnings()


@pytest.mark.parametrize("lose", [shutil.rmtree, lambda path: largest(path / "params").unlink()])
def test_a_finished_run_gives_no_other_parameters_than_its_result_describes(lose, run, text_file):
    lose(run.checkpoints / "90")
    with pytest.raises(seqjax.InputError, match="lost the parameters of step 90"):
        seqjax.load(run.path).evaluate(text_file)


def test_a_finished_run_loads_without_its_optimizer_state(run, extended):
    shutil.rmtree(run.checkpoints / "90/training")
    assert_same_parameters(run.path, extended)


def test_a_damaged_checkpoint_takes_its_run_out_of_a_pack(extended, longer, tmp_path, no_reports):
    for seed in 0, 1:
        point = RunFolder(shutil.copytree(extended, tmp_path / f"seed={seed}"))
        point.result_file.unlink()
        point.write_manifest(point.manifest() | {"seed": seed})
    DAMAGE["emptied"](largest(point.checkpoints / "90"))
    rows = seqjax.run("lm_rnn", tmp_path, longer | {"sweep.seed": [0, 1], "launch.pack": 2})
    found = [(r["train/resumed_from_step"], r["train/steps"], r["train/pack_size"]) for r in rows]
    assert found == [(90, 90, 1), (60, 90, 1)]


def test_a_disk_that_fills_at_a_checkpoint_gives_one_message_and_loses_nothing(
    finished_run, extended, longer, command, snapshot, tmp_path, no_reports
):
    folder = shutil.copytree(finished_run, tmp_path / "run")
    before = snapshot(folder / "checkpoints/60")
    python, _, script, *arguments = command(folder, longer)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (7000, 7000)); "
    ended = subprocess.run(
        [python, "-B", "-c", limit + script, *arguments], capture_output=True, text=True
    )
    assert ended.returncode == 1 and "Traceback" not in ended.stderr
    assert f"90: {os.strerror(errno.EFBIG)}; the checkpoint of step 60 is kept" in ended.stderr
    assert snapshot(folder / "checkpoints/60") == before
    seqjax.run("lm_rnn", folder, longer)
    assert_same_parameters(folder, extended)


@pytest.mark.parametrize(
    "write",
    [
        lambda path: files.write_json(path, list(range(100))),
        lambda path: write_vectors(WordVectors(["a"], np.ones((1, 99))), path),
    ],
    ids=["result", "export"],
)
def test_a_full_disk_leaves_the_old_file_and_names_it(write, snapshot, tmp_path):
    (path := tmp_path / "old.vec").write_text("old")
    with pytest.raises((OSError, seqjax.InputError), match=r"old\.vec"), full_disk(100):
        write(path)
    assert snapshot(tmp_path) == {path: b"old"}


def test_an_ngram_model_that_does_not_fit_the_disk_is_not_taken_for_stored(tmp_path):
    model = estimate(np.random.default_rng(0).integers(20, size=200), 20, 2)
    store_ngrams(model, tmp_path / "ngrams")
    size = largest(tmp_path).stat().st_size
    with pytest.raises(OSError, match=r"\.npy"), full_disk(size - 1):
        store_ngrams(model, tmp_path / "ngrams")
    with pytest.raises(seqjax.InputError, match="missing or damaged"):
        stored_ngrams(tmp_path / "ngrams")


@pytest.mark.parametrize("name", ["metrics.jsonl", "tfevents"])
def test_a_full_disk_stops_the_log_and_the_next_launch_drops_its_half_row(name, tmp_path):
    folder = RunFolder(tmp_path)
    values = {f"{n}": 1 for n in range(50 if name == "tfevents" else 1)}
    with pytest.raises(OSError, match=name), MetricsLog(folder, 0) as log, full_disk(2000):
        for step in range(1, 1000):
            log.write(step, 0.5, values, None if name == "tfevents" else "a sample " * 9)
    with MetricsLog(folder, 2) as log:
        log.write(3, 0.5, values, None)
    assert [row["step"] for row in folder.metrics()] == [1, 2, 3]


def test_events_hold_the_log_and_mark_where_a_run_resumed(run):
    events, content = [], max(run.events.iterdir()).read_bytes()
    while content:
        size, check = struct.unpack_from("<QI", content)
        assert check == masked_crc32c(content[:8])
        assert content[12 + size : 16 + size] == struct.pack(
            "<I", masked_crc32c(content[12:][:size])
        )
        events.append(Event.FromString(content[12 : 12 + size]))
        content = content[16 + size :]
    assert (events[1].step, events[1].session_log.status) == (61, events[1].session_log.START)
    logged = {(e.step, v.tag): v.simple_value for e in events for v in e.summary.value}
    rows = [row for row in run.metrics() if row["step"] > 60]
    wanted = {(r["step"], k): r[k] for r in rows for k in r.keys() - {"step", "train/seconds"}}
    assert wanted and logged == pytest.approx(wanted, rel=1e-6)


@pytest.fixture
def data(text_file, tmp_path, monkeypatch):
    """A corpus of the test's own, with an empty cache."""
    monkeypatch.setenv("SEQJAX_CACHE", str(tmp_path / "cache"))
    path = shutil.copy(text_file, tmp_path / "text.txt")
    return schema.Data(train=str(path), holdout=0.1, tokenizer="whitespace")


def content_of(corpus):
    splits = {split: ids.tolist() for split, ids in corpus.splits.items()}
    return corpus.key, corpus.vocabulary.words, corpus.characters, splits


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_cache_entry_is_built_again(how, data, tmp_path, warnings):
    whole = content_of(load_corpus(data))
    assert content_of(load_corpus(data)) == whole and "damaged" not in warnings()
    for path in list((tmp_path / "cache" / whole[0]).iterdir()):
        DAMAGE[how](path)
        assert content_of(load_corpus(data)) == whole, path.name
    assert "is damaged, and is built again" in warnings()


def test_a_corpus_that_changes_while_it_is_read_is_not_cached(data, tmp_path, monkeypatch):
    read_blocks = sources.read_blocks

    def changing(source):
        Path(source).write_text("other words\n" * 100)
        yield from read_blocks(source)

    monkeypatch.setattr(sources, "read_blocks", changing)
    with pytest.raises(seqjax.InputError, match="changed while it was read"):
        load_corpus(data)
    assert not list(tmp_path.glob("cache/*/*"))


def test_a_spoilt_row_is_passed_over_and_a_spoilt_vocabulary_is_named(run):
    rows = run.metrics()
    run.metrics_file.write_bytes(bytes(9) + run.metrics_file.read_bytes()[9:])
    assert run.metrics() == rows[1:]
    DAMAGE["truncated"](run.vocabulary_file)
    with pytest.raises(seqjax.InputError, match=r"vocabulary\.json is damaged"):
        seqjax.load(run.path)


def test_a_full_disk_leaves_no_cache_entry(data, tmp_path):
    with pytest.raises(OSError, match="cache"), full_disk(1000):
        load_corpus(data)
    assert not list(tmp_path.glob("cache/*/*"))


def test_a_program_that_a_full_disk_cut_short_is_cached_again(tmp_path):
    script = """
import jax, numpy, resource, seqjax.devices, sys
seqjax.devices.cache_programs()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
for name in sys.argv[2:]:
    getattr(jax.numpy, name)(numpy.ones(3))
"""

    def complaints(*arguments):
        command = [sys.executable, "-B", "-c", script, *arguments]
        env = os.environ | {"SEQJAX_CACHE": str(tmp_path)}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stderr

    assert "File too large" in complaints("100", "sin")
    assert "cache" not in complaints("1000000", "cos", "sin")
    sizes = [path.stat().st_size for path in tmp_path.glob("programs/*-cache")]
    assert len(sizes) == 2 and min(sizes) > 100


def test_a_killed_build_leaves_nothing_to_the_next(data):
    script = """
import os, signal
from seqjax.data import cache
cache.entry("it", lambda folder: ((folder / "half").touch(), os.kill(os.getpid(), signal.SIGKILL)))
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    _, folder = cache.entry("it", lambda folder: (folder / "whole").touch())
    assert (folder / "whole").exists() and not (folder / "half").exists()


def test_a_corpus_that_changed_under_its_size_and_date_is_not_resumed_on(
    run, longer, data, flags, snapshot
):
    path, before = Path(data.train), snapshot(run.path)
    settings, stat = longer | {"data.train": data.train, "train.steps": 99}, path.stat()
    main(["--config=lm_rnn", f"--workdir={run.path}", "--dry-run", *flags(settings)])
    path.write_text(path.read_text().replace("w1 ", "w2 ", 1))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    with pytest.raises(seqjax.InputError, match="other data"):
        seqjax.run("lm_rnn", run.path, settings)
    assert snapshot(run.path) == before


def test_users_text_stays_text_in_the_report_and_the_table(text_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, word = ["=1+1", '<img src=x onerror="a">,$\\b{{7}}$'], "<script>$\\b$"
    for name in names:
        Path(name).write_text(text_file.read_text().replace("w1", word))
    small = {"model.embed_size": 4, "train.steps": 2, "data.holdout": 0.1}
    seqjax.run("skipgram", "<u>", small | {"sweep.data.train": names})
    report = Path("<u>/report.html").read_text("utf-8")
    assert not any(tag in report for tag in ("<script>$", "<img src=x", "<u>"))
    assert word in html.unescape(report) and names[1] in html.unescape(report)
    with Path("<u>/results.csv").open(newline="") as file:
        assert [row["data.train"] for row in csv.DictReader(file)] == ["'=1+1", names[1]]
