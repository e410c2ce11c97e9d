import logging
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import psutil
import pytest

from app.engines import device_engine, pycnnl_engine, worker
from app.engines.pycnnl_engine import open_pycnnl_engine
from app.engines.selection import open_engine
from app.errors import EngineError
from tests.engines.networks import assert_right, random_images, random_network
from tests.servers import wait_for

NETWORK = random_network(784, 24, 16, 10, leaky_slope=0.25)
MIB = 2**20


@pytest.fixture
def start(card):
    with ExitStack() as engines:
        yield lambda leak=1024 * MIB: engines.enter_context(
            closing(open_pycnnl_engine(NETWORK, leak))
        )


def workers(card):
    return list(dict.fromkeys(pid for pid, _ in card.events("net")))


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_one_copy_of_the_weights_in_a_quiet_worker(card, start, capfd):
    engine = start()
    assert_right(engine, NETWORK, 100)
    assert [copies for _, copies in card.events("weight_copies")] == [1, 1, 1]
    assert capfd.readouterr() == ("", "")
    assert "pycnnl" not in sys.modules

    engine.close()
    assert all(map(has_ended, workers(card)))
    with pytest.raises(EngineError, match="is closed"):
        assert_right(engine, NETWORK)


def test_the_courses_shape_stands_in_when_ours_kills_the_worker(card, start, caplog):
    card.set("matrix_rows", "abort")
    engine = start()
    assert engine.method == "the course's shape"
    assert "CNNL_STATUS_NOT_SUPPORTED" in caplog.text
    assert_right(engine, NETWORK, 100)


def test_the_courses_shape_is_chunked_under_the_limit_or_refused(card, monkeypatch):
    """With the limit lowered on both sides, since a real case needs gigabytes of weights."""
    import pycnnl

    monkeypatch.delitem(sys.modules, "pycnnl")
    monkeypatch.setattr(pycnnl_engine, "import_module", lambda name: pycnnl)
    largest = 784 * 48
    for module in (pycnnl, pycnnl_engine):
        monkeypatch.setattr(module, "_ELEMENT_LIMIT", 6 * largest)
    assert_right(pycnnl_engine._Session(NETWORK, course_shape=True), NETWORK, 20)
    assert {copies for _, copies in card.events("weight_copies")} == {5}

    monkeypatch.setattr(pycnnl_engine, "_ELEMENT_LIMIT", largest)
    for course_shape in (True, False):
        with pytest.raises(EngineError, match="limit"):
            pycnnl_engine._Session(NETWORK, course_shape)


def test_no_card_is_a_clear_error(card):
    card.set("absent")
    with pytest.raises(EngineError, match=r"cannot run here.*status 255.*cnrtErrorNoDevice"):
        open_engine("pycnnl", NETWORK)


def test_workers_are_replaced_before_the_card_fills(card, start):
    card.set("memory", 10 * MIB)
    engine = start(leak=4 * MIB)
    assert_right(engine, NETWORK, 5000)  # 17 MiB, in one call
    for seed in range(100):
        assert_right(engine, NETWORK, 1, seed)

    assert len(workers(card)) >= 4
    assert sum(not has_ended(pid) for pid in workers(card)) <= 2
    engine.close()
    assert all(map(has_ended, workers(card)))


def test_a_successor_starts_early_and_may_die_waiting(card, start):
    engine = start(leak=4 * MIB)
    for _ in range(2):
        assert_right(engine, NETWORK, 300)
    [_, successor] = wait_for(lambda: len(workers(card)) == 2 and workers(card))
    wait_for(lambda: sum(pid == successor for pid, _ in card.events("forward")) == 6)  # proven
    os.kill(successor, signal.SIGKILL)

    for _ in range(4):
        assert_right(engine, NETWORK, 300)
    assert card.events("forward")[-1][0] == workers(card)[2]


def test_every_failure_is_an_error_and_then_mended(card, start):
    engine = start()
    steps = ["input", "matmul", "bias", "relu", "softmax", "output"]
    for condition, kind in [*(("skip", s) for s in steps), ("crash", "sync"), ("crash", "cnnl")]:
        card.set(condition, kind)
        with pytest.raises(EngineError, match="being reopened"):
            engine.probabilities(random_images(1, NETWORK, seed=2))
        assert_right(engine, NETWORK)
    assert sum(not has_ended(pid) for pid in workers(card)) == 1


def test_a_full_card_never_gives_a_stale_answer(card, start):
    engine = start()
    card.set("memory", card.events("forward")[-1][1])
    with pytest.raises(EngineError):
        assert_right(engine, NETWORK)


def test_a_hung_worker_is_killed(card, start, monkeypatch, caplog):
    engine = start()
    card.set("held")
    with monkeypatch.context() as patch:
        patch.setattr(worker, "_CALL_SECONDS", 0.2)
        with pytest.raises(EngineError):
            assert_right(engine, NETWORK)
    assert "no answer in 0.2 s" in caplog.text
    assert has_ended(workers(card)[0])


def test_calls_do_not_pile_up_behind_a_stuck_one(card, start, monkeypatch):
    engine = start()
    card.set("held")
    monkeypatch.setattr(device_engine, "_BUSY_SECONDS", 0.05)
    with ThreadPoolExecutor(1) as thread:
        stuck = thread.submit(assert_right, engine, NETWORK)
        wait_for(lambda: card.events("holding"))
        with pytest.raises(EngineError, match="stopped answering"):
            assert_right(engine, NETWORK)
        card.clear("held")
        stuck.result()


def test_a_missing_card_is_retried_only_now_and_then(card, start, monkeypatch, caplog):
    monkeypatch.setattr(device_engine, "_RETRY_SECONDS", 600)
    engine = start()
    card.set("absent")
    card.set("crash", "sync")
    for _ in range(20):
        with pytest.raises(EngineError, match="Try again"):
            engine.probabilities(np.zeros((1, 784), np.uint8))
    assert [level for _, level, _ in caplog.record_tuples] == [logging.ERROR] * 2

    card.clear("absent")
    monkeypatch.setattr(engine, "_retry_at", 0)
    assert_right(engine, NETWORK)


def test_a_worker_does_not_outlive_a_killed_server(card):
    program = (
        "import os; from app.engines.selection import open_engine;"
        "from tests.engines.networks import random_network;"
        "engine = open_engine('pycnnl', random_network(4, 10)); os.kill(os.getpid(), 9)"
    )
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", program], env=card.environment, cwd=root, check=False)
    [pid] = workers(card)
    wait_for(lambda: has_ended(pid))
