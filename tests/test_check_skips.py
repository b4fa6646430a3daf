"""Tests .ci/check_skips.py on reports that pytest wrote."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parent.parent / ".ci/check_skips.py"
SAMPLE_MODULES = {
    "test_function.py": """
import pytest
def test_oracle(): pytest.importorskip("sample_oracle")
def test_gpu(): pytest.skip("requires a CUDA GPU")
""",
    "test_module.py": """
import pytest
pytest.importorskip("sample_oracle")
def test_oracle(): pass
""",
}


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory):
    """Contains missing.xml and installed.xml, from runs without and with the oracle."""
    directory = tmp_path_factory.mktemp("reports")
    for name, source in SAMPLE_MODULES.items():
        (directory / name).write_text(source)
    command = [sys.executable, "-m", "pytest"]
    environment = os.environ | {"PYTEST_ADDOPTS": ""}
    subprocess.run([*command, "--junitxml=missing.xml"], cwd=directory, env=environment, check=True)
    (directory / "sample_oracle.py").touch()
    subprocess.run(
        [*command, "--junitxml=installed.xml"], cwd=directory, env=environment, check=True
    )
    return directory


def run_script(*report_paths):
    return subprocess.run([sys.executable, SCRIPT, *report_paths], capture_output=True, text=True)


def test_check_skips_rejects_tests_that_never_ran(report_directory):
    process = run_script(report_directory / "missing.xml")
    assert process.returncode == 1
    test_ids = {line.split()[0] for line in process.stderr.splitlines()}
    assert test_ids == {"test_function::test_oracle", "test_module"}


def test_check_skips_accepts_tests_that_ran_in_another_report(report_directory):
    process = run_script(report_directory / "installed.xml", report_directory / "missing.xml")
    assert process.returncode == 0
    assert "1 tests did not run: requires a CUDA GPU" in process.stdout
