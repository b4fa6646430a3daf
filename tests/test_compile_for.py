"""`--compile-for`, and the counts that it reads from HLO."""

import importlib.util
import re
import subprocess
from pathlib import Path

import pytest

import seqjax
from seqjax.cli.main import main
from seqjax.compilation.hlo import StepCounts, count_step_operations
from seqjax.compilation.step import compile_step
from seqjax.plan import make_plan
from seqjax.sweeps.grid import expand
from seqjax.tasks.registry import Tasks

HLO = """HloModule jit_advance

%fused (x: f32[2]) -> f32[2] {
  %x = f32[2]{0} parameter(0)
  ROOT %negated = f32[2]{0} negate(%x)
}

%predicate (x: f32[2]) -> pred[] {
  ROOT %is_done = pred[] fusion(%x), kind=kLoop, calls=%fused
}

%one_kernel (x: f32[2]) -> f32[2] {
  ROOT %copied = f32[2]{0} copy(%x), metadata={op_name="jit(f)/while (body)"}
}

%two_kernels (x: f32[2]) -> f32[2] {
  %product = (f32[2]{0}, /*index=1*/s8[4]{0}) custom-call(%x), custom_call_target="__cublas$gemm"
  %element = f32[2]{0} get-tuple-element(%product), index=0
  %start = f32[2]{0} all-reduce-start(%element), to_apply=%fused
  ROOT %done = f32[2]{0} all-reduce-done(%start)
}

%step (x: f32[2]) -> f32[2] {
  %static = f32[2]{0} while(%x), condition=%predicate, body=%two_kernels, TRIP_COUNT
  %dynamic = f32[2]{0} while(%static), condition=%predicate, body=%one_kernel
  %branch = f32[2]{0} conditional(%i, %x, %x), branch_computations={%one_kernel, %two_kernels}
  ROOT %called = f32[2]{0} call(%branch), to_apply=%one_kernel
}

ENTRY %main (x: f32[2]) -> f32[2] {
  %before = f32[2]{0} while(%x), condition=%predicate, body=%one_kernel, TRIP_COUNT
  ROOT %steps = f32[2]{0} while(%before), condition=%predicate, body=%step
}
""".replace("TRIP_COUNT", 'backend_config={"known_trip_count":{"n":"10"}}')


def test_counts_exclude_loop_over_steps():
    assert count_step_operations(HLO) == StepCounts(
        kernel_count=20 + 2 + 2 + 1 + 1,  # The last is the condition of the loop over steps.
        dynamic_loop_count=1,
        conditional_count=1,
        dispatch_kernel_count=10,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--config=lm_rnn --compile-for=h900", "cannot be 'h900': it should be h100"),
        ("--config=lm_ngram --compile-for=h100", "model.name=ngram is count-based"),
        ("--config=lm_rnn --config.launch.coordinator=auto --compile-for h100", "launch.devices"),
        ("--config=lm_rnn --compile-for=h100", "install seqjax with its cuda extra"),
        ("--config=lm_rnn --compile-for=h100 --dry-run", "not allowed with"),
    ],
)
def test_invalid_request_is_rejected(arguments, message, tmp_path, monkeypatch, capsys):
    def find_spec_without_cuda(name, *rest, find_spec=importlib.util.find_spec):
        return None if name.startswith("jax_cuda") else find_spec(name, *rest)

    monkeypatch.setattr(importlib.util, "find_spec", find_spec_without_cuda)
    with pytest.raises(SystemExit):
        main([*arguments.split(), f"--workdir={tmp_path / 'output'}"])
    assert message in capsys.readouterr().err
    assert not (tmp_path / "output").exists()


@pytest.fixture
def run_compile_for(command, tiny):
    """Runs the command in another process, and checks that only seqjax writes to stderr."""

    def run(directory, overrides):
        settings = tiny | {"train.seq_len": 2} | overrides
        arguments = [*command(directory, settings), "--compile-for=h100"]
        process = subprocess.run(arguments, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        for line in process.stderr.splitlines():
            assert re.match(r"Compiling |Tokenising |[\d,]+ training tokens", line), process.stderr
        return process.stdout

    return run


@pytest.mark.cuda_compile
@pytest.mark.slow
def test_command_writes_only_hlo(run_compile_for, tiny, snapshot, tmp_path):
    overrides = {"train.seq_len": 2, "train.steps": 1}
    output = run_compile_for(tmp_path, overrides)
    assert [path.name for path in tmp_path.iterdir()] == ["step.hlo"]
    counts = count_step_operations((tmp_path / "step.hlo").read_text())
    assert counts.kernel_count > 10 and " MB, fits in 80 GB" in output
    assert re.search(rf"Kernels per step: +{counts.kernel_count}\n", output)
    assert re.search(rf"Dynamic loops: +{counts.dynamic_loop_count}\n", output)

    assert seqjax.run("lm_rnn", tmp_path, tiny | overrides)["status"] == "finished"
    before = snapshot(tmp_path)
    run_compile_for(tmp_path, {"train.init_from": tmp_path})
    after = snapshot(tmp_path)
    del before[tmp_path / "step.hlo"], after[tmp_path / "step.hlo"]
    assert after == before


@pytest.mark.cuda_compile
@pytest.mark.slow
def test_sweep_compiles_each_distinct_function(run_compile_for, tmp_path):
    (tmp_path / "step-3.hlo").write_text("from an earlier compilation")
    axes = {"sweep.head.name": "full,nce", "sweep.seed": "0,1,2,3", "launch.pack": 2}
    output = run_compile_for(tmp_path, axes | {"launch.devices": 2})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["step-2.hlo", "step.hlo"]
    assert [line for line in output.splitlines() if line.startswith("head")] == [
        f"head.name={head},seed=0 (and 3 more with the same compiled function), on 2 × H100, "
        "in packs of 2"
        for head in ("full", "nce")
    ]


@pytest.mark.cuda_compile
@pytest.mark.slow
def test_oversized_model_compiles_for_eight_devices(run_compile_for, tmp_path):
    overrides = {"model.hidden_size": 2**16, "launch.devices": 8, "train.shard_tables": True}
    output = run_compile_for(tmp_path, overrides)
    assert "on 8 × H100" in output and "does not fit in 80 GB" in output
    assert "num_partitions=8" in Path(tmp_path, "step.hlo").read_text()


@pytest.mark.cuda_compile
def test_compile_step_returns_statistics(tiny):
    overrides = tiny | {"train.seq_len": 2, "sweep.seed": [0, 1]}
    configs = [point.config for point in expand(make_plan(seqjax.experiment("lm_rnn"), overrides))]
    step = compile_step(Tasks()(configs[0]), configs)
    assert step.hlo.startswith("HloModule") and step.counts.kernel_count > 10
    # AdamW keeps two moments of each parameter.
    assert step.total_bytes > step.argument_bytes > 3 * step.best_params_bytes > 0
