"""A reverse proxy on loopback that serves one path prefix and strips it, as nginx would."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

PER_CONNECTION = {"connection", "content-length", "content-encoding", "transfer-encoding"}


@contextmanager
def behind_prefix(target, prefix):
    """Yield the address at which `target` now appears."""

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            if not self.path.startswith(f"{prefix}/"):
                self.send_error(404)
                return
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            path = self.path.removeprefix(prefix)
            headers = httpx.Headers(self.headers.items(), encoding="latin-1")
            reply = client.request(self.command, path, headers=headers.raw, content=body)
            self.send_response_only(reply.status_code)
            for name, value in reply.headers.items():
                if name not in PER_CONNECTION:
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST = relay  # noqa: N815

    with (
        httpx.Client(base_url=target, trust_env=False, timeout=60) as client,
        ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy,
    ):
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}{prefix}"
        finally:
            proxy.shutdown()
