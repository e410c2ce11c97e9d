"""Ray listens on every interface and can run any code it is sent, so it gets namespaces of its own:
a network with only loopback, and a process table that ends with the test."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from tempfile import TemporaryDirectory

import pytest

from app.errors import BadValueError

pytestmark = pytest.mark.heavy

ISOLATED = [
    *("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"),
    *("sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
]


def test_two_replicas_follow_an_activation_and_survive_the_loss_of_one(pytestconfig):
    if not find_spec("ray"):
        pytest.skip("ray is not installed")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("this machine cannot make a network namespace")

    with TemporaryDirectory() as home:  # tmp_path is too long for the paths of Ray's sockets
        env = os.environ | {"PYTHONPATH": str(pytestconfig.rootpath)}
        command = [*ISOLATED, sys.executable, "-m", "tests.deploy.ray_scenario"]
        result = subprocess.run(command, cwd=home, env=env, timeout=600)

    assert result.returncode == 0


def test_a_misspelt_setting_in_the_config_is_refused():
    pytest.importorskip("ray.serve")
    from app.ray_serve import build

    assert build({"max_batch_files": 5})
    with pytest.raises(BadValueError, match="no setting 'stroe'"):
        build({"stroe": "/mnt/model_store"})
