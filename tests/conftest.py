import os
import subprocess
import sys

import pytest

from tests.servers import serve

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports home when it is imported


@pytest.fixture
def digits(tmp_path):
    """Run the `digits` command in an empty folder. It must end as `succeeds` says, cleanly."""

    def run(*arguments, succeeds=True, env=None):
        command = [sys.executable, "-m", "app", *map(str, arguments)]
        result = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def server():
    """A server with default settings and the shipped model, for tests that change nothing."""
    with serve() as running:
        yield running
