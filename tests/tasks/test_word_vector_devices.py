"""Training with batches that are built on the device equals training with the host's."""

import json
import logging
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

import seqjax
from seqjax import devices, plan
from seqjax.data import device_batches
from seqjax.data.cooccurrence import CellBatcher
from seqjax.data.windows import WindowBatcher
from seqjax.sizing import SizeSelector

RUN_ON_DEVICE = """
import json, sys
import seqjax
from seqjax.tasks.base import Task
del Task.batches  # Building a batch on the host raises AttributeError.
for model, workdir, overrides in json.loads(sys.argv[1]):
    seqjax.run(model, workdir, overrides | {"launch.kernels": "gpu"})
"""
GPU_KERNELS = {"launch.kernels": "gpu"}


@pytest.fixture(scope="module")
def overrides(text_file):
    return {
        "data.train": str(text_file),
        "model.embed_size": 8,
        "train.batch_size": 8,
        "train.steps": 80,
        "train.log_every": 10,
    }


@pytest.fixture(scope="module")
def train_on_host(overrides, losses, tmp_path_factory):
    root = tmp_path_factory.mktemp("host")

    def train(model, seed=0):
        seqjax.run(model, root / f"{model}{seed}", overrides | {"seed": seed})
        return losses(root / f"{model}{seed}")

    return train


def start_process(launches, device_count):
    command = [sys.executable, "-c", RUN_ON_DEVICE, json.dumps(launches)]
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(device_count), "JAX_PLATFORMS": "cpu"}
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)


def wait_for_processes(processes):
    try:
        logs = [process.communicate(timeout=300)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert not any(process.returncode for process in processes), logs


@pytest.mark.parametrize(
    "model",
    ["skipgram", "glove", *(pytest.param(x, marks=pytest.mark.slow) for x in ("cbow", "fasttext"))],
)
def test_device_batches_train_like_host_batches(
    model, overrides, train_on_host, losses, tmp_path, monkeypatch
):
    expected = train_on_host(model)
    for batcher_class in (WindowBatcher, CellBatcher):
        monkeypatch.delattr(batcher_class, "__call__")
    seqjax.run(model, tmp_path, overrides | GPU_KERNELS)
    np.testing.assert_allclose(losses(tmp_path), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("module", "name", "value", "message"),
    [
        (device_batches, "MAX_INDEX", 1000, "beyond the range of int32"),
        (devices, "free_memory", lambda: 1000, "25% of the device's free memory"),
    ],
)
def test_oversized_corpus_falls_back_to_host_batches(
    module, name, value, message, overrides, train_on_host, losses, tmp_path, monkeypatch, caplog
):
    expected = train_on_host("skipgram")
    monkeypatch.setattr(module, name, value)
    monkeypatch.delattr(device_batches.DeviceBatcher, "__call__")
    with caplog.at_level(logging.WARNING, "seqjax"):
        seqjax.run("skipgram", tmp_path, overrides | GPU_KERNELS)
    assert caplog.text.count(message) == 1
    np.testing.assert_allclose(losses(tmp_path), expected, rtol=1e-4)


@pytest.mark.slow
def test_device_batches_support_meshes_packs_and_micro_batches(
    overrides, train_on_host, losses, tmp_path
):
    variants = {
        "mesh": {"train.shard_tables": True},
        "pack": {"sweep.seed": [0, 1, 2], "launch.pack": 3},
    }
    launches = [
        (model, str(tmp_path / model / name), overrides | variant)
        for model in ("skipgram", "glove")
        for name, variant in variants.items()
    ]
    # GloVe draws no noise, so micro-batches do not change its result.
    launches.append(("glove", str(tmp_path / "micro"), overrides | {"train.micro_batches": 2}))
    wait_for_processes([start_process(launches, device_count=2)])
    for model in ("skipgram", "glove"):
        for name, seed in [("mesh", 0), ("pack/seed=0", 0), ("pack/seed=2", 2)]:
            actual = losses(tmp_path / model / name)
            np.testing.assert_allclose(actual, train_on_host(model, seed), rtol=1e-4)
    np.testing.assert_allclose(losses(tmp_path / "micro"), train_on_host("glove"), rtol=1e-4)


@pytest.mark.slow
def test_device_batches_support_two_hosts(overrides, train_on_host, losses, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    shared = overrides | {"launch.coordinator": address, "launch.hosts": 2}
    launches = [("skipgram", str(tmp_path), shared | {"launch.host": host}) for host in range(2)]
    wait_for_processes([start_process([launch], device_count=2) for launch in launches])
    np.testing.assert_allclose(losses(tmp_path), train_on_host("skipgram"), rtol=1e-4)


@pytest.mark.parametrize(
    ("experiment", "settings", "expected"),
    [
        *((name, {}, 2048) for name in ("skipgram", "cbow", "glove")),
        ("fasttext", {}, 512),
        ("skipgram", {"head.name": "full"}, 64),
        ("cbow", {"sweep.head.name": ["negative", "adaptive"]}, 64),
        ("skipgram", {"head.name": "full", "train.batch_size": 2048}, 2048),
        ("compare_softmax_skipgram", {}, 64),
    ],
)
def test_accelerator_batch_size_depends_on_the_head(experiment, settings, expected):
    selector = SizeSelector(plan.make_plan(seqjax.experiment(experiment), settings))
    points = selector.select(on_accelerator=True, check=lambda points: None).points
    assert {point.config.train.batch_size for point in points} == {expected}
