"""How the pages' files are served. These need no browser."""

import pytest

from tests.servers import serve


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("/", "text/html"),
        ("/docs", "text/html"),
        ("/static/main.js", "javascript"),
        ("/static/swagger-ui.css", "text/css"),
    ],
)
def test_files_come_with_a_strict_policy_and_are_revalidated(server, path, kind):
    response = server.client.get(path)
    assert kind in response.headers["content-type"]
    policy = response.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert response.headers["cache-control"] == "no-cache"
    again = server.client.get(path, headers={"If-None-Match": response.headers["etag"]})
    assert again.status_code == 304


@pytest.mark.parametrize("name", ["", "missing.js", "%2e%2e/index.html", "%2e%2e%2fcore.py", "%00"])
def test_only_the_pages_files_are_served(server, name):
    response = server.client.get(f"/static/{name}")
    assert response.status_code == 404
    assert set(response.json()) == {"detail", "code"}


def test_files_are_found_when_a_proxy_has_stripped_the_configured_prefix():
    with serve(env={"DIGITS_ROOT_PATH": "/digits", "DIGITS_API_KEY": "key"}) as server:
        for path in ["/", "/docs", "/static/main.js"]:
            assert server.client.get(path).status_code == 200


def test_the_pages_are_not_in_the_schema(server):
    paths = server.client.get("/openapi.json").json()["paths"]
    assert [path for path in paths if path in {"/", "/docs"} or path.startswith("/static")] == []
