"""Opening an engine by name."""

from app.engines.numpy_engine import NumpyEngine
from app.engines.protocol import Engine
from app.errors import EngineError
from app.network.mlp import Network
from app.settings import EngineName


def open_engine(name: EngineName, network: Network) -> Engine:
    if name not in ("auto", "numpy"):
        raise EngineError(f"This release has no {name} engine. Use --engine numpy.")
    return NumpyEngine(network)
