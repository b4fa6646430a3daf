import contextlib
import functools
import importlib.util
import os
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import seqjax
from seqjax import devices
from seqjax.folder import RunFolder

SECOND_ENVIRONMENT_FIXTURES = {"gensim", "kenlm"}


@pytest.hookimpl(tryfirst=True)  # The markers must exist before `-m` selects by them.
def pytest_collection_modifyitems(items):
    for item in items:
        if SECOND_ENVIRONMENT_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.second_environment)


def pytest_runtest_setup(item):
    # .ci/check_skips.py matches this reason.
    if item.get_closest_marker("gpu") and not has_cuda_gpu():
        pytest.skip("requires a CUDA GPU")
    if item.get_closest_marker("cuda_compile") and not has_cuda_plugin():
        pytest.skip("requires the cuda extra")


@functools.cache
def has_cuda_gpu():
    try:
        return bool(jax.devices("cuda"))
    except RuntimeError:
        return False


def has_cuda_plugin():
    return any(importlib.util.find_spec(f"jax_cuda{version}_plugin") for version in (12, 13))


@pytest.fixture(scope="session")
def gensim():
    """The `gensim` package. A test that uses it gets the `second_environment` marker."""
    return pytest.importorskip("gensim")


@pytest.fixture(scope="session")
def kenlm():
    """The `kenlm` module. A test that uses it gets the `second_environment` marker."""
    return pytest.importorskip("kenlm")


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    """Keeps the user's token cache out of the tests, and compiles each tiny program once."""
    root = tmp_path_factory.mktemp("caches")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEQJAX_CACHE", str(root))
        devices.cache_programs()
        yield


@contextlib.contextmanager
def optimising(wanted):
    flag = "jax_disable_most_optimizations"
    before = jax.config.values[flag]
    jax.config.update(flag, not wanted)
    try:
        yield
    finally:
        jax.config.update(flag, before)


@pytest.fixture(scope="module")
def quick_compiles():
    """For tests that compile much and compute little, and that compare no bits with other runs."""
    with optimising(False):
        yield


@pytest.fixture(scope="session")
def real_data():
    directory = os.environ.get("SEQJAX_DATA")
    if not directory:
        # .ci/check_skips.py matches this reason.
        pytest.skip("set SEQJAX_DATA to a directory with the real corpora")
    if not Path(directory).is_dir():
        pytest.fail(f"SEQJAX_DATA={directory} is not a directory")
    return Path(directory)


@pytest.fixture(scope="session")
def text_file(tmp_path_factory):
    """Lines in which each of 40 words is followed by one of three, so there is much to learn."""
    rng = np.random.default_rng(0)
    successors, lines = rng.integers(40, size=(40, 3)), []
    for _ in range(600):
        words = [rng.integers(5)]
        for choice in rng.integers(3, size=rng.integers(4, 14)):
            words.append(successors[words[-1], choice])
        lines.append(" ".join(f"w{word}" for word in words))
    path = tmp_path_factory.mktemp("text") / "text.txt"
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture(scope="session")
def tiny(text_file):
    """Overrides that make an experiment take a moment."""
    return {
        "data.train": str(text_file),
        "model.hidden_size": 16,
        "train.batch_size": 8,
        "train.seq_len": 8,
        "train.steps": 60,
        "eval.sample_tokens": 0,
    }


@pytest.fixture(scope="session")
def flags():
    return lambda overrides: [f"--config.{key}={value}" for key, value in overrides.items()]


@pytest.fixture(scope="session")
def command(flags):
    """The command line that launches `lm_rnn` in another process."""
    start = [sys.executable, "-c", "from seqjax.cli.main import main; main()", "--config=lm_rnn"]
    return lambda folder, overrides: [*start, f"--workdir={folder}", *flags(overrides)]


@pytest.fixture(scope="session")
def losses():
    """The training and validation losses in a run's log."""
    return lambda folder: [
        row.get("train/loss", row.get("valid/loss")) for row in RunFolder(folder).metrics()
    ]


@pytest.fixture(scope="session")
def finished_run(tiny, tmp_path_factory):
    """A run folder that tests must copy before they change it."""
    folder = tmp_path_factory.mktemp("finished") / "run"
    with optimising(True):  # Bits are compared with it, and `quick_compiles` may be in force.
        seqjax.run("lm_rnn", folder, tiny)
    return folder


@pytest.fixture(scope="session")
def snapshot():
    """The content of every file in a folder."""
    return lambda folder: {p: p.read_bytes() for p in folder.rglob("*") if p.is_file()}
