"""Against a real one-node Slurm, which the fixture starts on loopback."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

import seqjax
from seqjax.folder import RunFolder

pytestmark = pytest.mark.slow

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={root}/munge.socket
StateSaveLocation={root}
SlurmdSpoolDir={root}
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=1
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=low Nodes=ALL Default=YES PriorityTier=1
PartitionName=high Nodes=ALL PriorityTier=2
"""


def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture(scope="module")
def cluster():
    pytest.importorskip("submitit")
    if not (shutil.which("slurmctld") and shutil.which("munged") and os.geteuid() == 0):
        pytest.skip("needs Slurm's and MUNGE's daemons, and root")
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            ports = a.getsockname()[1], b.getsockname()[1]
        host = socket.gethostname().partition(".")[0]
        (root / "slurm.conf").write_text(CONFIG.format(root=root, host=host, ports=ports))
        (root / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (root / "key").write_bytes(os.urandom(64))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", f"{root}/slurm.conf")

        def start(*command):
            stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)

        paths = (f"--{name}-file={root}/{name}" for name in ("key", "pid", "seed"))
        start("munged", "--foreground", "--force", f"--socket={root}/munge.socket", *paths)
        wait_for((root / "munge.socket").exists, 10)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_for(lambda: output("sinfo", "-h", "-p", "low", "-o", "%t") == "idle", 30)
        yield
        output("scancel", "--me")
        wait_for(lambda: not output("squeue", "-h"), 30)


def test_an_array_outlives_its_launcher_a_preemption_and_a_time_limit(
    cluster, tiny, command, tmp_path
):
    settings = tiny | {"train.steps": 60_000, "train.eval_every": 4000, "train.log_every": 500}
    on_slurm = settings | {"launch.on": "slurm", "slurm.partition": "low"}
    folder = RunFolder(tmp_path / "sweep/seed=0")

    def stop_the_job(*how):
        before = len(folder.metrics())
        wait_for(lambda: len(folder.metrics()) > before)
        output(*how)
        wait_for(lambda: output("squeue", "-h", "-j", job, "-o", "%t") == "PD")
        # Spares a two-minute hold. Slurm refuses a start within a second of the kill.
        output("scontrol", "update", f"jobid={job}", "starttime=now+3")
        return folder.latest_step()

    with subprocess.Popen([*command(tmp_path / "sweep", on_slurm), "--sweep.seed=0"]) as launcher:
        try:
            wait_for((tmp_path / "sweep/slurm/jobs.json").exists)
        finally:
            launcher.kill()
    job = output("squeue", "-h", "-o", "%i")
    warned = stop_the_job("scancel", "--signal=USR2", job)
    wait_for(lambda: output("squeue", "-h", "-j", job, "-o", "%t") == "R")
    stop_the_job("sbatch", "-p", "high", "-c", "2", "-o", os.devnull, "--wrap=true")

    rows = seqjax.run("lm_rnn", tmp_path / "sweep", on_slurm | {"sweep.seed": [0]})
    assert 0 < warned < rows[0]["train/resumed_from_step"]
    assert len(list(tmp_path.glob("sweep/slurm/*_submitted.pkl"))) == 1
    straight = seqjax.run("lm_rnn", tmp_path / "straight", settings)
    assert rows[0]["test/perplexity"] == straight["test/perplexity"]


def test_a_job_that_dies_is_marked_while_the_others_finish(cluster, tiny, tmp_path):
    settings = tiny | {"launch.on": "slurm", "slurm.cpus": 1, "sweep.seed": [0, 1]}
    with pytest.raises(seqjax.InputError, match=r"(?s)Slurm refused.*partition"):
        seqjax.run("lm_rnn", tmp_path, settings | {"slurm.partition": "missing"})
    # The first element cannot open its log, so it never starts.
    job = int(output("sbatch", "--parsable", "-o", os.devnull, "--wrap=true")) + 1
    (tmp_path / f"slurm/{job}_0_0_log.out").mkdir()
    rows = seqjax.run("lm_rnn", tmp_path, settings)
    assert [row["status"] for row in rows] == ["failed", "finished"]
    assert f"Slurm job {job}_0 ended without a result" in rows[0]["reason"]
