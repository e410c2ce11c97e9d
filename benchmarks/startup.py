"""Start-up time and memory of the package as a user installs it: from a wheel, and from git.

Each goes in a new environment outside the checkout, so this needs a package index. The git URL
gives what is committed. An install that does not serve right answers is an error.
"""

import argparse
import os
import socket
import subprocess
import sys
import time
import venv
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import psutil

from app.datasets.mnist import load_test_set
from app.imaging.encoding import png_bytes

CHECKOUT = Path(__file__).resolve().parents[1]
_IMAGES = 200
_LEAST_ACCURACY = 0.97
_PATIENCE_SECONDS = 120


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="starts of each install")
    runs = parser.parse_args().runs
    with TemporaryDirectory() as name:
        folder = Path(name)
        pip(Path(sys.executable), "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT)
        (wheel,) = folder.glob("*.whl")
        for source, requirement in {"wheel": wheel, "git": f"git+{CHECKOUT.as_uri()}"}.items():
            environment = folder / source
            venv.create(environment, with_pip=True, symlinks=True)
            pins = CHECKOUT / "constraints.txt"
            pip(environment / "bin" / "python", "install", "--constraint", pins, requirement)
            figures = [measure(environment) for _ in range(runs)]
            print(f"From {source}, median of {runs}:")
            for label in figures[0]:
                print(f"  {label:<42}{median(run[label] for run in figures):>8.4g}")


def pip(python: Path, *arguments: str | Path) -> None:
    subprocess.run([python, "-m", "pip", "--quiet", *arguments], check=True)


def measure(environment: Path) -> dict[str, float]:
    test_set = load_test_set()
    images = [png_bytes(pixels.reshape(28, 28)) for pixels in test_set.pixels[:_IMAGES]]
    with serving(environment) as (client, process, start_seconds):
        figures = {"seconds until ready": start_seconds, "MB when ready": megabytes(process)}
        answers = [client.post("/predict", content=png).raise_for_status().json() for png in images]
        right = sum(a["digit"] == label for a, label in zip(answers, test_set.labels, strict=False))
        figures[f"right of {_IMAGES} test images sent as PNG"] = right
        figures["MB after those"] = megabytes(process)

        for call in ("first", "second"):
            started = time.perf_counter()
            report = client.get("/evaluate").raise_for_status().json()
            figures[f"seconds for the {call} /evaluate"] = time.perf_counter() - started
        figures["right of 10,000 there"] = report["correct"]
        figures["MB after that"] = megabytes(process)
        for page in ("/", "/docs"):
            client.get(page).raise_for_status()
    if min(right / _IMAGES, report["correct"] / 10_000) < _LEAST_ACCURACY:
        sys.exit(f"The install gives wrong answers: {figures}")
    return figures


@contextmanager
def serving(environment: Path) -> Iterator[tuple[httpx.Client, psutil.Popen, float]]:
    """The installed server, and the seconds from its launch to its first 200 on /readyz."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [environment / "bin" / "digits", "serve", "--port", str(port)]
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("DIGITS_", "PYTHON"))}
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client:
        started = time.perf_counter()
        process = psutil.Popen(command, cwd=environment, env=variables)
        try:
            while not is_ready(client):
                if process.poll() is not None or time.perf_counter() - started > _PATIENCE_SECONDS:
                    sys.exit("The installed server did not start.")
                time.sleep(0.01)
            yield client, process, time.perf_counter() - started
        finally:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
            process.wait()


def is_ready(client: httpx.Client) -> bool:
    try:
        return client.get("/readyz").is_success
    except httpx.TransportError:
        return False


def megabytes(process: psutil.Process) -> float:
    """Resident memory, of any children too."""
    family = [process, *process.children(recursive=True)]
    return float(sum(member.memory_info().rss for member in family)) / 1e6


if __name__ == "__main__":
    main()
