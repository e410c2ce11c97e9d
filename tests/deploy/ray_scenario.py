"""What test_ray.py runs inside its namespaces: the shipped config, on a real local Ray."""

import os
import socket
import time
from dataclasses import replace
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from app.datasets.mnist import load_test_set
from app.imaging.encoding import png_bytes
from app.store.versions import SHIPPED_VERSION, Store
from tests.servers import wait_for

CONFIG = Path(__file__).parents[2] / "deploy" / "ray-serve.yaml"
PATIENCE = 180
SEVEN = png_bytes(load_test_set().pixels[0].reshape(28, 28))


def main():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    store = Store(Path("store").resolve())
    store.add(replace(Store().load(SHIPPED_VERSION), version="next"))
    os.environ.update(DIGITS_STORE=str(store.folder), DIGITS_ADMIN_TOKEN="admin")
    serve_on_ray()
    client = httpx.Client(base_url="http://127.0.0.1:8000", timeout=120, trust_env=False)
    wait_for(lambda: client.get("/readyz").is_success, PATIENCE)

    wait_for(lambda: both_serve(client, SHIPPED_VERSION), PATIENCE)
    refused = client.post("/predict", content=b"not an image")
    assert (refused.status_code, set(refused.json())) == (415, {"detail", "code"})

    # The call reaches one replica. The other has only the store to go by.
    token = {"Authorization": "Bearer admin"}
    client.put("/models/active", json={"version": "next"}, headers=token).raise_for_status()
    wait_for(lambda: both_serve(client, "next"), PATIENCE)

    lost, survivor = replicas()
    lost.kill()
    answers = [client.post("/predict", content=SEVEN) for _ in range(50)]
    good = [answer.json() for answer in answers if answer.is_success]
    print(f"{len(good)} of {len(answers)} requests were answered straight after the kill.")
    assert {(answer["digit"], answer["model"]) for answer in good} == {(7, "next")}
    assert all(answer.is_success for answer in answers[5:])  # Ray does not resend what was lost

    wait_for(lambda: both_serve(client, "next"), PATIENCE)
    assert survivor in replicas()
    assert lost not in replicas()


def serve_on_ray():
    # Without this file Ray asks cloud metadata services where it is, even with statistics off.
    Path("ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # a dozen processes import the same modules
    os.environ.update(
        HOME=str(Path.cwd()),
        RAY_TMPDIR=str(Path.cwd()),
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # on Linux too, this keeps Ray's address on loopback
        RAY_USAGE_STATS_ENABLED="0",
        RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S=str(PATIENCE),  # a busy machine is not a dead proxy
        RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S=str(PATIENCE),
    )
    import ray  # only now: it reads those variables as it is imported
    from ray.serve.scripts import cli

    # `serve run` would start Ray itself, but with a dashboard of a dozen more processes.
    ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=100 * 2**20)
    cli(["run", "--non-blocking", str(CONFIG)], standalone_mode=False)


def both_serve(client, version):
    """Metrics are each replica's own, so two counts of predictions come from two replicas."""
    time.sleep(0.5)  # leave the cores to a replica that is starting
    answers = [client.post("/predict", content=SEVEN).raise_for_status().json() for _ in range(15)]
    assert {answer["digit"] for answer in answers} == {7}
    scrapes = {scrape(client) for _ in range(15)}
    versions = {answer["model"] for answer in answers} | {active for _, active in scrapes}
    counts = {count for count, _ in scrapes if count}
    return versions == {version} and len(counts) == 2


def scrape(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = {sample.name: sample for family in families for sample in family.samples}
    count, active = samples["digits_predictions_total"], samples["digits_active_model"]
    return count.value, active.labels["version"]


def replicas():
    titled = psutil.process_iter(["cmdline"])
    return [p for p in titled if "ServeReplica:digits" in " ".join(p.info["cmdline"] or ())]


if __name__ == "__main__":
    main()
