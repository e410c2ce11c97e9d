"""The compose files, as docker-compose itself reads them. No engine is contacted."""

import json
import os
import shutil
import subprocess

import pytest

from app.settings import Settings

MLU = ("--file", "docker-compose.yml", "--file", "docker-compose.mlu.yml")


@pytest.fixture
def services(pytestconfig):
    program = shutil.which("docker-compose") or pytest.skip("docker-compose is not installed")

    def read(*flags, **variables):
        output = subprocess.check_output(
            [program, "--env-file", os.devnull, *flags, "config", "--format", "json"],
            cwd=pytestconfig.rootpath,
            env={"PATH": os.environ["PATH"], **variables},
        )
        return json.loads(output)["services"]

    return read


def published(service):
    return [(port["host_ip"], port["published"], port["target"]) for port in service["ports"]]


@pytest.mark.parametrize("files", [(), MLU])
def test_by_default_only_an_unprivileged_server_runs_and_on_loopback(services, files):
    (server,) = services(*files).values()

    assert published(server) == [("127.0.0.1", "8000", 8000)]
    assert (server["cap_drop"], server["read_only"]) == (["ALL"], True)
    assert not {"privileged", "cap_add", "user", "network_mode"} & set(server)


def test_the_server_can_be_published_and_guarded(services):
    server = services(DIGITS_PUBLISH="0.0.0.0:80", DIGITS_API_KEY="secret")["server"]

    assert published(server) == [("0.0.0.0", "80", 8000)]
    assert server["environment"]["DIGITS_API_KEY"] == "secret"


def test_unset_variables_leave_the_settings_at_their_defaults(services, monkeypatch):
    defaults = Settings()
    for name, value in services()["server"]["environment"].items():
        assert name.removeprefix("DIGITS_").lower() in Settings.model_fields
        monkeypatch.setenv(name, value)

    assert Settings() == defaults


def test_the_trainer_shares_the_servers_store(services):
    both = services("--profile", "trainer")
    (store,) = both["server"]["volumes"]

    assert (store["type"], store["target"]) == ("volume", "/model_store")
    assert store in both["trainer"]["volumes"]
    assert "ports" not in both["trainer"]


def test_the_mlu_server_gets_the_chosen_cards_nodes(services):
    server = services(*MLU, MLU_CARD="2")["server"]

    assert server["build"]["dockerfile"] == "Dockerfile.mlu"
    assert server["environment"]["DIGITS_ENGINE"] == "mlu"
    assert {device["source"] for device in server["devices"]} == {
        "/dev/cambricon_ctl",
        "/dev/cambricon_dev2",
        "/dev/cambricon_ipcm2",
    }
