"""Who runs in the race, and how each is installed."""

import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path
from sysconfig import get_config_var

from benchmarks.machine import CACHE, BenchmarkError

_EVERY_PEER_NEEDS = ("onnxruntime", "numpy", "opencv-python-headless", "imagecodecs", "orjson")
_UVICORN = ("uvicorn", "uvloop", "httptools")


@dataclass(frozen=True)
class Contender:
    name: str
    arguments: str  # to its Python; {host} and {port} are filled in
    requirements: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict, compare=False)

    @property
    def key(self) -> str:
        return self.name.lower()


PRODUCT = Contender("digits serve", "-m app serve --port {port}")
MOSEC = Contender(
    "Mosec",
    "-m benchmarks.peers.mosec_server --address {host} --port {port} --log-level warning"
    " --timeout 30000",
    ("mosec==0.9.8",),
)
FASTAPI = Contender(
    "FastAPI", "-m benchmarks.peers.fastapi_server", ("fastapi", "python-multipart", *_UVICORN)
)
LITSERVE = Contender(
    "LitServe", "-m benchmarks.peers.litserve_server", ("litserve==0.2.19", *_UVICORN)
)
BENTOML = Contender(
    "BentoML",
    "-m bentoml serve benchmarks.peers.bentoml_server:Digits --host {host} --port {port}",
    ("bentoml==1.4.40", *_UVICORN),
    {"BENTOML_DO_NOT_TRACK": "true", "BENTOML_HOME": str(CACHE / "bentoml-home")},
)
TRITON = Contender(
    "Triton",
    "-m benchmarks.peers.triton_server",
    ("nvidia-pytriton==0.7.0",),
    # Its backend embeds Python, and must load this one's library rather than the system's.
    {"LD_LIBRARY_PATH": get_config_var("LIBDIR"), "PYTRITON_HOME": str(CACHE / "triton-home")},
)
PEERS = (MOSEC, FASTAPI, LITSERVE, BENTOML, TRITON)


def python_of(contender: Contender) -> Path:
    return Path(sys.executable) if contender is PRODUCT else CACHE / contender.key / "bin/python"


def install(peer: Contender) -> None:
    """Give a peer an environment of its own, unless it has one with these very requirements."""
    python, requirements = python_of(peer), [*peer.requirements, *_EVERY_PEER_NEEDS]
    stamp = python.parents[1] / ".installed"
    if python.exists() and stamp.exists() and stamp.read_text().split() == requirements:
        return
    print(f"Installing {peer.name} in {stamp.parent}", file=sys.stderr)
    _run(sys.executable, "-m", "venv", "--clear", "--without-pip", stamp.parent)
    if shutil.which("uv"):
        _run("uv", "pip", "install", "--python", python, *requirements)
    else:
        _run(sys.executable, "-m", "pip", "--python", python, "install", *requirements)
    stamp.write_text("\n".join(requirements))


def versions(contender: Contender) -> str:
    """Of the packages that decide its speed."""
    needs = ("fastapi", *_UVICORN, "numpy", "opencv-python-headless", "pillow")
    if contender is not PRODUCT:
        needs = (*contender.requirements, *_EVERY_PEER_NEEDS)
    installed = python_of(contender).parents[1].glob("lib/*/site-packages")
    found = {
        package.name.lower().replace("_", "-"): package.version
        for package in distributions(path=list(map(str, installed)))
    }
    names = [need.partition("==")[0] for need in needs]
    return ", ".join(f"{name} {found.get(name, 'unknown')}" for name in names)


def _run(*command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise BenchmarkError(f"It could not be installed: {result.stderr[-1000:].strip()}")
