import sys
from pathlib import Path
from types import ModuleType

import pytest

from tests.engines.simulated.simulated_card import VARIABLE, Card


@pytest.fixture
def card(tmp_path, monkeypatch):
    """Installs the simulated pycnnl and torch_mlu for this process's workers."""
    folder = tmp_path / "card"
    folder.mkdir()
    monkeypatch.setenv(VARIABLE, str(folder))
    monkeypatch.syspath_prepend(Path(__file__).with_name("simulated"))
    return Card(folder)


@pytest.fixture
def simulate_torch(card, monkeypatch):
    """Gives this process's torch a simulated device, until the test ends."""
    pytest.importorskip("torch")
    from simulated_torch import Backend

    def simulate(device):
        if device == "mlu":  # importing it would patch torch for good
            stand_in = ModuleType("torch_mlu")
            stand_in.__spec__ = sys.__spec__
            monkeypatch.setitem(sys.modules, "torch_mlu", stand_in)
            monkeypatch.setenv("ENABLE_FALLBACK_TO_CPU", "0")
        backend = Backend(device, {"mlu": "MLUGraph", "cuda": "CUDAGraph"}[device])
        backend.install(lambda *change: monkeypatch.setattr(*change, raising=False))
        return backend

    return simulate
