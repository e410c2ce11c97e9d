import json
import os
import signal
import subprocess
import sys

import pytest
from PIL import Image

from app.store.versions import Store
from app.training import fit, load_recipe
from tests.training.sets import accuracy, save_npz, some_digits, weights


@pytest.fixture
def data(tmp_path):
    return save_npz(some_digits(), tmp_path / "set.npz")


def test_flags_override_a_recipe_file_and_the_version_is_stored(digits, data, tmp_path):
    (tmp_path / "mine.toml").write_text("hidden = [9]\nepochs = 1\nlearning_rate = 0.003\n")
    command = ["train", "--name", "mine", "--data", data, "--recipe", "mine.toml"]
    flags = ["--hidden", "32,16", "--epochs", 5, "--set", "l2=1e-4", "--activate", "--json"]
    result = digits(*command, *flags)

    body, store = json.loads(result.stdout), Store(tmp_path / "model_store")
    assert body["layer_sizes"] == [784, 32, 16, 10]
    assert {"learning_rate": 0.003, "l2": 1e-4}.items() < body["origin"]["recipe"].items()
    assert "epoch 5/5" in result.stderr
    assert "takes 200 validation images" in result.stderr
    assert store.active() == "mine"
    assert accuracy(store.load(), some_digits(start=600)) > 0.6
    assert Image.open(store.path("mine") / "curves.png").width > 500
    assert len((store.path("mine") / "history.csv").read_text().splitlines()) == 6
    assert "never overwritten" in digits(*command, succeeds=False).stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_resumes_when_repeated(digits, data, tmp_path, stop):
    command = ["train", "--name", "v", "--data", str(data), "--hidden", "16", "--epochs", "40"]
    with subprocess.Popen(
        [sys.executable, "-m", "app", *command],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # background jobs ignore it
    ) as process:
        next(line for line in process.stderr if line.startswith("epoch"))
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode in {130, -signal.SIGKILL}

    assert "Resuming after epoch" in digits(*command).stderr
    store = Store(tmp_path / "model_store")
    unbroken = fit(some_digits(), load_recipe("quick").changed({"hidden": [16], "epochs": 40}))
    assert weights(store.load("v")) == weights(unbroken.model)
    assert store.active() != "v"


def test_the_shipped_model_can_be_adapted_in_a_new_store(digits, data, tmp_path):
    command = ["train", "--name", "v", "--from", "mnist-v1", "--data", data, "--store", "new"]
    assert "hidden cannot be chosen" in digits(*command, "--hidden", 8, succeeds=False).stderr
    digits(*command, "--epochs", 1)
    assert accuracy(Store(tmp_path / "new").load("v"), some_digits(start=600)) > 0.97


@pytest.mark.parametrize("command", [("train", "--name", "v"), ("sweep",)])
def test_a_recipe_for_cifar_does_not_fall_back_on_mnist(digits, tmp_path, command):
    offline = os.environ | {"DIGITS_CACHE": "cache", "DIGITS_MNIST_MIRRORS": tmp_path.as_uri()}
    result = digits(*command, "--recipe", "cifar10", succeeds=False, env=offline)
    assert "is for CIFAR-10" in result.stderr


def test_adapting_needs_a_model_to_start_from(digits, data):
    result = digits("train", "--name", "v", "--recipe", "adapt", "--data", data, succeeds=False)
    assert "--from" in result.stderr


def test_the_overfitting_check_stores_nothing(digits, data, tmp_path):
    assert "Passed" in digits("train", "--overfit", "--data", data, "--hidden", "100,100").stdout
    assert not (tmp_path / "model_store").exists()


def test_a_sweep_prints_a_ranked_table_and_draws_curves(digits, data, tmp_path):
    grid = ["--grid", "learning_rate=1e30,0.01", "--grid", "hidden=4,[32,32]"]
    result = digits("sweep", "--data", data, "--epochs", 2, *grid)
    heading, *rows = result.stdout.splitlines()
    assert heading.split()[:4] == ["Rank", "learning_rate", "hidden", "Accuracy"]
    assert rows[0].split()[:4] == ["1", "0.01", "[32,", "32]"]
    assert ["failed" in row for row in rows] == [False, False, True, True]
    assert Image.open(tmp_path / "sweep.png").width > 500
