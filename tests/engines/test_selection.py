import logging
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from app.engines import selection
from app.engines.numpy_engine import NumpyEngine
from app.engines.proof import GuardedBatch, Proof
from app.engines.selection import open_engine
from app.errors import EngineError
from app.network.equivalents import with_input_transform
from tests.engines.networks import assert_right, random_images, random_network, reference

NETWORK = random_network(24, 16, 10)


@pytest.fixture
def choose(tmp_path, monkeypatch, caplog):
    """The name of the engine that `auto` opens on a machine with these device nodes."""
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(selection, "_DEVICE_FOLDER", tmp_path)

    def chosen(*nodes):
        for node in nodes:
            (tmp_path / node).touch()
        with closing(open_engine("auto", NETWORK)) as engine:
            assert_right(engine, NETWORK)
            return engine.name

    return chosen


def test_without_a_device_node_nothing_is_imported_or_started(card):
    program = """
import logging, pathlib, sys
from app.engines import selection
from app.store.versions import Store
logging.basicConfig(level="INFO")
selection._DEVICE_FOLDER = pathlib.Path(sys.argv[1])
print(selection.open_engine("auto", Store().load().network).name, "torch" in sys.modules)
"""
    command = [sys.executable, "-c", program, card.folder]
    ended = subprocess.run(command, env=card.environment, capture_output=True, text=True)
    assert ended.stdout == "numpy False\n"
    assert "Chose the numpy engine: there is no MLU or GPU device node" in ended.stderr
    assert card.get("events") is None


@pytest.mark.parametrize(("node", "device"), [("cambricon_dev0", "mlu"), ("nvidia0", "cuda")])
@pytest.mark.heavy
def test_auto_takes_a_device_that_works(choose, simulate_torch, caplog, node, device):
    simulate_torch(device)
    assert choose(node) == device
    assert f"Chose the {device} engine" in caplog.text


def test_auto_says_why_it_passes_over_a_device(choose, card, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "torch_mlu", None)
    assert choose("cambricon_dev0") == "pycnnl"
    assert "Passing over the mlu engine, though its device is here. torch_mlu is" in caplog.text

    card.set("absent")
    assert choose("cambricon_dev0") == "numpy"
    assert "cnrtErrorNoDevice" in caplog.text
    assert "Chose the numpy engine: no accelerator works" in caplog.text


@pytest.mark.parametrize(
    ("name", "package"), [("mlu", "torch_mlu"), ("cuda", "torch"), ("pycnnl", "pycnnl")]
)
def test_an_engine_asked_for_by_name_has_no_stand_in(monkeypatch, name, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(EngineError, match=f"The {name} engine cannot run here.*not installed"):
        open_engine(name, NETWORK)


def test_a_library_that_cannot_load_is_named(tmp_path, monkeypatch):
    (tmp_path / "pycnnl.py").write_text("raise ImportError('libcnnl.so.1: cannot open')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(EngineError, match=r"ImportError: libcnnl\.so\.1: cannot open\."):
        open_engine("pycnnl", NETWORK)


@pytest.mark.parametrize(
    "spoil", [lambda rows: rows * np.nan, lambda rows: rows[::-1], lambda rows: rows + 0.002]
)
def test_an_engine_that_disagrees_with_numpy_is_refused(monkeypatch, spoil):
    honest = NumpyEngine.probabilities
    monkeypatch.setattr(NumpyEngine, "probabilities", lambda *call: spoil(honest(*call)))
    with pytest.raises(EngineError, match="differ from NumPy's"):
        open_engine("numpy", NETWORK)


def test_huge_logits_pass_and_overflow_does_not():
    for seed in range(20):
        network = with_input_transform(random_network(784, 32, 10, seed=seed), 1e4, 0)
        assert open_engine("numpy", network).name == "numpy"
    with pytest.raises(EngineError, match="overflow float32"):
        open_engine("numpy", with_input_transform(random_network(784, 32, 10), 3e38, 0))


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_one_bad_row_between_good_canaries_is_caught(value):
    batch = GuardedBatch(np.zeros((2050, 24), np.uint8), Proof(NETWORK))
    batch.load(random_images(2048, NETWORK))
    outputs = reference(NETWORK, batch.buffer).astype(np.float32)
    assert len(batch.unload(outputs)) == 2048
    outputs[1000] = value
    with pytest.raises(EngineError, match="do not add up"):
        batch.unload(outputs)
