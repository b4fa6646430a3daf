import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest

import seqjax
from seqjax import devices, schema

COMMON = {"model.dropout": 0.1, "data.max_vocab": 39}
HEADS = {
    "full": COMMON,
    "importance": COMMON | {"head.name": "importance", "head.num_samples": 8},
}
SHARDED = {"train.shard_tables": True}


def simulating(count):
    return os.environ | {"JAX_NUM_CPU_DEVICES": str(count), "JAX_PLATFORMS": "cpu"}


@pytest.fixture(scope="module")
def alone(tiny, tmp_path_factory):
    root = tmp_path_factory.mktemp("alone")
    for head, settings in HEADS.items():
        seqjax.run("lm_rnn", root / head, tiny | settings)
    return root


@pytest.mark.slow
def test_four_devices_equal_one_and_checkpoints_move_between_them(alone, tiny, losses, tmp_path):
    longer = HEADS["importance"] | {"train.steps": 120}
    for name in ("from_one", "stayed"):
        shutil.copytree(alone / "importance", tmp_path / name)
    launches = {
        "full": HEADS["full"] | SHARDED,
        "importance": HEADS["importance"],
        "from_one": longer | SHARDED,
        "packed": HEADS["importance"] | {"sweep.seed": [4, 3, 2, 1, 0], "launch.pack": 5},
        "uneven": {"train.batch_size": 6, "sweep.seed": [0, 1]},
    }
    code = "import json, seqjax, sys; [seqjax.run('lm_rnn', *x) for x in json.loads(sys.argv[1])]"
    argument = json.dumps([[str(tmp_path / name), tiny | own] for name, own in launches.items()])
    done = subprocess.run(
        [sys.executable, "-c", code, argument], env=simulating(4), capture_output=True, text=True
    )
    assert "train.batch_size=6 must be a multiple of 4 devices" in done.stderr, done.stderr
    assert not (tmp_path / "uneven").exists()
    assert len(seqjax.load(tmp_path / "full").vocabulary) % 4  # So the tables were padded.

    for there, here in [*zip(HEADS, HEADS, strict=True), ("packed/seed=0", "importance")]:
        np.testing.assert_allclose(losses(tmp_path / there), losses(alone / here), rtol=1e-5)
    for name in ("stayed", "importance"):
        assert seqjax.run("lm_rnn", tmp_path / name, tiny | longer)["train/resumed_from_step"] == 60
    for name in ("from_one", "importance"):
        np.testing.assert_allclose(losses(tmp_path / name), losses(tmp_path / "stayed"), rtol=1e-5)


@pytest.mark.slow
def test_two_hosts_equal_one_and_only_the_first_writes(alone, tiny, command, losses, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    settings = tiny | HEADS["importance"] | SHARDED
    settings |= {"launch.coordinator": address, "launch.hosts": 2}
    del settings["head.name"]

    def launch(more):
        hosts = [
            subprocess.Popen(
                [
                    *command(tmp_path / str(host), settings | more | {"launch.host": host}),
                    "--sweep.head.name=full,importance",
                ],
                env=simulating(1),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
            )
            for host in range(2)
        ]
        try:
            logs = [host.communicate(timeout=180)[1] for host in hosts]
        finally:
            for host in hosts:
                host.kill()
        assert [host.returncode for host in hosts] == [0, 0], logs
        return logs[0]

    assert "as 2 devices on 2 hosts" in launch({})
    assert not (tmp_path / "1").exists()
    for head in HEADS:
        there = losses(tmp_path / "0" / f"head.name={head}")
        np.testing.assert_allclose(there, losses(alone / head), rtol=1e-5)

    longer = {"train.steps": 120}
    assert "Resuming from step 60" in launch(longer)
    stayed = shutil.copytree(alone / "full", tmp_path / "stayed")
    seqjax.run("lm_rnn", stayed, tiny | HEADS["full"] | longer)
    np.testing.assert_allclose(losses(tmp_path / "0/head.name=full"), losses(stayed), rtol=1e-5)


@pytest.mark.parametrize("head", ["importance", "class"])
def test_micro_batches_equal_the_whole_batch(head, tiny, losses, tmp_path):
    seqjax.run("lm_rnn", tmp_path, tiny | {"head.name": head, "sweep.train.micro_batches": [1, 4]})
    whole, parts = (losses(tmp_path / f"train.micro_batches={count}") for count in (1, 4))
    np.testing.assert_allclose(parts, whole, rtol=1e-5)


def test_bfloat16_products_keep_float32_parameters(alone, tiny, losses, tmp_path):
    seqjax.run("lm_rnn", tmp_path, tiny | HEADS["full"] | {"train.dtype": "bfloat16"})
    gap = np.abs(np.divide(losses(tmp_path), losses(alone / "full")) - 1).max()
    assert 1e-6 < gap < 5e-3
    assert seqjax.load(tmp_path).params["embedding"]["rows"].dtype == np.float32


def test_the_log_tells_of_a_gpu_that_jax_does_not_use(monkeypatch):
    if not devices.kind().startswith("CPU"):
        pytest.skip("JAX has an accelerator")
    for files, told in [((), False), ((__file__,), True)]:
        monkeypatch.setattr(devices, "_GPU_FILES", files)
        assert (
            "a GPU is present, but JAX cannot use it" in devices.describe(schema.Launch())
        ) == told
