"""The network on one of PyTorch's devices: `mlu`, `cuda`, or `cpu` for tests."""

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec

from app.engines.device_engine import DeviceEngine, Session, describe_failure
from app.engines.worker import WorkerSession
from app.errors import EngineError
from app.network.mlp import Network

_GRAPH_CLASSES = {"cuda": "CUDAGraph", "mlu": "MLUGraph"}


def open_torch_engine(device: str, network: Network) -> DeviceEngine:
    _load_torch(device)
    eager = partial(_open_session, device, network, None)
    methods: dict[str, Callable[[], Session]] = {
        "eager operators": eager,
        # Some faults spoil a process's context for good, and only a new process gets a new one.
        "eager operators in a worker process": partial(WorkerSession, eager),
    }
    if device in _GRAPH_CLASSES:
        captured = partial(_open_session, device, network, _GRAPH_CLASSES[device])
        methods = {"captured graphs": captured, **methods}
    return DeviceEngine(device, methods)


def _open_session(device: str, network: Network, graph_class: str | None) -> Session:
    _load_torch(device)  # a worker process has not done so yet
    from app.engines.torch_session import TorchSession

    return TorchSession(device, network, graph_class)


def _load_torch(device: str) -> None:
    packages = ["torch"]
    if device == "mlu":
        if not find_spec("torch_mlu"):
            raise EngineError("torch_mlu is not installed. It comes with Cambricon's images.")
        packages.append("torch_mlu")  # registers the device
        # Left alone, torch_mlu moves any operator that it lacks to the CPU.
        os.environ["ENABLE_FALLBACK_TO_CPU"] = "0"
        os.environ.pop("ENABLE_MLU_FAIL_FALLBACK", None)
        os.environ.pop("TORCH_ALLOW_TF32_CNMATMUL_OVERRIDE", None)
    if not find_spec("torch"):
        raise EngineError("PyTorch is not installed. Install digit-server[torch].")
    try:
        torch, *_ = map(import_module, packages)
        available = getattr(torch, device).is_available()
    except Exception as error:  # most often a library missing from LD_LIBRARY_PATH
        raise EngineError(f"{packages[-1]} cannot be loaded. {describe_failure(error)}") from error
    if not available:
        raise EngineError(
            f"PyTorch {torch.__version__} finds no {device} device. Check the driver, that this "
            f"build supports {device}, and {device.upper()}_VISIBLE_DEVICES."
        )
