import json

import pytest

from tests.api.samples import png, refusal, store_with
from tests.servers import serve, wait_for

KEY, TOKEN, ORIGIN = "key-for-users", "token-for-admins", "https://forms.example"


def bearer(secret):
    return {"authorization": f"Bearer {secret}"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    store = store_with(tmp_path_factory.mktemp("store"), 7)
    env = {"DIGITS_API_KEY": KEY, "DIGITS_ADMIN_TOKEN": TOKEN, "DIGITS_CORS_ORIGINS": f"{ORIGIN}/"}
    with serve("--store", store.folder, "--root-path", "digits/", env=env) as server:
        yield server


def test_the_key_guards_every_documented_route_but_the_probes(guarded):
    paths = guarded.client.get("/openapi.json", headers=bearer(KEY)).json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path]] + [
        ("get", "/openapi.json")
    ]
    for prefix in ("", "/digits"):
        open_routes = {
            path
            for method, path in routes
            if guarded.client.request(method, prefix + path).status_code != 401
        }
        assert open_routes == {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}


@pytest.mark.parametrize(
    "header", [KEY, f"Basic {KEY}", "Bearer", f"Bearer {KEY}x", b"Bearer \xff"]
)
def test_a_wrong_key_is_refused(guarded, header):
    response = guarded.client.post("/predict", content=png(), headers={"authorization": header})
    assert refusal(response) == (401, "unauthorized")


@pytest.mark.parametrize("prefix", ["", "/digits"])
def test_routes_answer_whether_or_not_the_proxy_strips_its_prefix(guarded, prefix):
    answer = guarded.client.post(f"{prefix}/predict", content=png(), headers=bearer(KEY))
    assert answer.json()["digit"] == 7
    assert "<html" in guarded.client.get(f"{prefix}/").text
    document = guarded.client.get(f"{prefix}/openapi.json", headers=bearer(KEY)).json()
    assert document["servers"] == [{"url": "/digits"}]


def test_only_the_admin_token_switches_models(guarded):
    def put(secret):
        body = {"version": "always-7"}
        return guarded.client.put("/models/active", json=body, headers=bearer(secret))

    assert refusal(put(KEY)) == (401, "unauthorized")
    assert put(TOKEN).json()["active"] == "always-7"


def test_switching_is_off_without_a_token(server):
    response = server.client.put("/models/active", json={"version": "x"}, headers=bearer("any"))
    assert refusal(response) == (403, "admin_disabled")


def test_cors_is_only_for_named_origins(guarded, server):
    def allowed(target, origin):
        headers = {"origin": origin, "access-control-request-method": "POST"}
        return target.client.options("/predict", headers=headers).headers.get(
            "access-control-allow-origin"
        )

    assert allowed(guarded, ORIGIN) == ORIGIN
    assert allowed(guarded, "https://other.example") is None
    assert allowed(server, ORIGIN) is None


def test_the_log_is_json_with_request_ids_and_no_secrets_or_uploads(guarded):
    guarded.client.get(f"/{KEY}?key={KEY}", headers=bearer(TOKEN))

    def logged():
        headers = bearer(KEY) | {"x-request-id": "trace-42"}
        guarded.client.post("/predict", files={"private-field": png()}, headers=headers)
        entries = map(json.loads, guarded.log().splitlines())
        return [entry for entry in entries if entry.get("request_id") == "trace-42"]

    entry = wait_for(logged)[0]
    assert (entry["route"], entry["status"], entry["code"]) == (
        "/predict",
        400,
        "malformed_request",
    )
    assert not [secret for secret in (KEY, TOKEN, "private-field") if secret in guarded.log()]
