import os
import subprocess
import sys

SUITE = """
import pytest

@pytest.fixture
def absent():
    return pytest.importorskip("absent_package")

def test_in_a_fixture(absent): ...

def test_in_the_body():
    pytest.skip("no browser")

@pytest.mark.skip
def test_by_a_mark(): ...

@pytest.mark.hardware
def test_on_a_card():
    pytest.skip("no card")

@pytest.mark.xfail
def test_known_fault():
    assert False
"""


def outcome(folder, root, *flags):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.skips", *flags]
    env = os.environ | {"PYTHONPATH": str(root), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    return result.returncode, result.stdout.splitlines()[-1].rpartition(" in ")[0]


def test_only_hardware_tests_may_skip_when_skips_are_forbidden(tmp_path, pytestconfig):
    (tmp_path / "pytest.ini").write_text("[pytest]\nmarkers = hardware")
    (tmp_path / "test_functions.py").write_text(SUITE)
    (tmp_path / "test_module.py").write_text("import pytest; pytest.importorskip('absent_package')")
    root = pytestconfig.rootpath

    assert outcome(tmp_path, root) == (0, "5 skipped, 1 xfailed")
    assert outcome(tmp_path, root, "--no-skips", "--continue-on-collection-errors") == (
        1,
        "1 failed, 1 skipped, 1 xfailed, 3 errors",
    )
