"""Streams, pinned buffers and graphs, on a simulated device that enforces their rules."""

import gc
from contextlib import closing

import numpy as np
import pytest

from app.engines.selection import open_engine
from app.errors import EngineError
from tests.engines.networks import assert_right, random_network

pytestmark = pytest.mark.heavy

NETWORK = random_network(24, 16, 12, 10, leaky_slope=0.1)


def test_the_simulated_device_is_asynchronous_and_strict(simulate_torch):
    import torch

    backend = simulate_torch("cuda")
    source, result = torch.ones(3).pin_memory(), torch.zeros(3).pin_memory()
    result.copy_(source.to("cuda", non_blocking=True), non_blocking=True)
    source += 1
    assert result.tolist() == [0, 0, 0]
    backend.synchronize()
    assert result.tolist() == [2, 2, 2]

    with (
        pytest.raises(RuntimeError, match="capturing"),
        backend.graph(backend.CUDAGraph(), stream=backend.Stream()),
    ):
        torch.ones(3).to("cuda", non_blocking=True)  # not pinned


@pytest.mark.parametrize("device", ["mlu", "cuda"])
def test_a_chunk_costs_one_replay_and_nothing_else(card, simulate_torch, device):
    simulate_torch(device)
    with closing(open_engine(device, NETWORK)) as engine:
        assert (engine.name, engine.on_device, engine.method) == (device, True, "captured graphs")
        weights = sum(array.nbytes for layer in NETWORK.layers for array in layer)
        assert sum(size for _, size in card.events("upload_float32")) == weights
        card.clear("events")

        assert_right(engine, NETWORK, 1)
        assert_right(engine, NETWORK, 10_000)

        assert card.get("events").split()[::3] == ["replay"] * (1 + 5)


@pytest.mark.parametrize("fault", ["raises", "empty"])
def test_operators_run_eagerly_where_graphs_do_not_work(card, simulate_torch, caplog, fault):
    simulate_torch("mlu")
    card.set("capture", fault)
    with closing(open_engine("mlu", NETWORK)) as engine:
        assert engine.method == "eager operators"
        assert "cannot run with captured graphs" in caplog.text
        card.clear("events")
        assert_right(engine, NETWORK, 5000)
        assert card.get("events").split()[::3] == ["upload_uint8"] * 3


def test_chunks_shrink_for_a_wide_model(card, simulate_torch, monkeypatch):
    simulate_torch("cuda")
    monkeypatch.setattr("app.engines.torch_session._MAX_ELEMENTS", 24 * 30)
    with closing(open_engine("cuda", NETWORK)) as engine:
        assert_right(engine, NETWORK, 100)
        assert engine.forward_seconds(np.zeros((100, 24), np.uint8)) > 0
    assert max(size for _, size in card.events("upload_uint8")) == 24 * (30 + 2)


@pytest.mark.parametrize("fault", ["error", "skip"])
def test_a_failure_is_an_error_and_then_mended(card, simulate_torch, fault):
    simulate_torch("mlu")
    with closing(open_engine("mlu", NETWORK)) as engine:
        for size in (1, 64, 5000):
            assert_right(engine, NETWORK, size)
            card.set(fault)
            with pytest.raises(EngineError, match="being reopened"):
                assert_right(engine, NETWORK, size, seed=2)
            assert_right(engine, NETWORK, size, seed=3)
        assert engine.method == "captured graphs"


def test_a_spoiled_context_is_escaped_in_a_new_process(card, simulate_torch):
    simulate_torch("mlu")
    with closing(open_engine("mlu", NETWORK)) as engine:
        card.set("lost")
        with pytest.raises(EngineError):
            assert_right(engine, NETWORK)
        assert_right(engine, NETWORK, 3000)
        assert engine.method == "eager operators in a worker process"
    del engine
    gc.collect()
    assert not card.events("abort")


def test_no_device_is_a_clear_error(card, simulate_torch):
    simulate_torch("mlu")
    card.set("absent")
    with pytest.raises(EngineError, match=r"finds no mlu device.*MLU_VISIBLE_DEVICES"):
        open_engine("mlu", NETWORK)
