"""Opening an engine by name, or the best one that this machine has."""

import logging
from pathlib import Path

from app.engines.numpy_engine import NumpyEngine
from app.engines.proof import Proof
from app.engines.protocol import Engine
from app.engines.pycnnl_engine import open_pycnnl_engine
from app.engines.torch_engine import open_torch_engine
from app.errors import EngineError
from app.network.mlp import Network
from app.settings import EngineName, Settings

MAX_LEAKED_BYTES: int = Settings.model_fields["max_leaked_bytes"].default

# In order of preference. Looking for a node costs nothing; importing torch costs seconds.
_DEVICE_NODES: dict[EngineName, tuple[str, ...]] = {
    "mlu": ("cambricon_dev*",),
    "cuda": ("nvidia[0-9]*", "dxg"),  # dxg is the GPU under WSL
    "pycnnl": ("cambricon_dev*",),
}
_DEVICE_FOLDER = Path("/dev")

logger = logging.getLogger(__name__)


def open_engine(
    name: EngineName, network: Network, max_leaked_bytes: int = MAX_LEAKED_BYTES
) -> Engine:
    """An engine that has agreed with NumPy. One that is asked for by name has no stand-in."""
    if name == "auto":
        return _open_best(network, max_leaked_bytes)
    try:
        return prove_engine(name, network, max_leaked_bytes)
    except EngineError as error:
        raise EngineError(
            f"The {name} engine cannot run here. {error} `digits doctor` shows what can."
        ) from error


def prove_engine(
    name: EngineName, network: Network, max_leaked_bytes: int = MAX_LEAKED_BYTES
) -> Engine:
    """Open one engine, or raise the bare reason why it cannot run."""
    if name == "pycnnl":
        return open_pycnnl_engine(network, max_leaked_bytes)
    if name in ("mlu", "cuda"):
        return open_torch_engine(name, network)
    engine = NumpyEngine(network)
    Proof(network).check(engine.probabilities, [1, 64])
    return engine


def engines_with_devices() -> list[EngineName]:
    """Those that `auto` tries before NumPy, best first."""
    return [
        name
        for name, patterns in _DEVICE_NODES.items()
        if any(any(_DEVICE_FOLDER.glob(pattern)) for pattern in patterns)
    ]


def _open_best(network: Network, max_leaked_bytes: int) -> Engine:
    candidates = engines_with_devices()
    for name in candidates:
        try:
            engine = prove_engine(name, network, max_leaked_bytes)
        except EngineError as error:
            logger.warning("Passing over the %s engine, though its device is here. %s", name, error)
        else:
            logger.info("Chose the %s engine: its device is here and agrees with NumPy.", name)
            return engine
    reason = "no accelerator works" if candidates else "there is no MLU or GPU device node"
    logger.info("Chose the numpy engine: %s.", reason)
    return open_engine("numpy", network)
