"""A small model server on loopback, whose faults a test or a benchmark can script."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def echo_first_column(request):
    """Answer as MLflow's server would for a model whose score is its first input."""
    return 200, {"predictions": [row[0] for row in request.rows]}, {}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        self.rows = self.body.get("dataframe_split", {}).get("data")
        with self.server.lock:
            self.server.seen.append((self.path, self.headers.get("Authorization")))
            self.number = len(self.server.seen)
        status, body, headers = self.server.answer(self)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request, address):
        """Say nothing when a client that has timed out is gone."""


@contextmanager
def serving(answer=echo_first_column):
    """Yield a server. `answer` takes a request, and returns a status, a body and headers.

    The server has its `url`, and in `seen` the path and the authorization of each request.
    """
    server = _Server(("127.0.0.1", 0), _Handler)
    server.answer, server.seen, server.lock = answer, [], threading.Lock()
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        with suppress(OSError):
            server.socket.close()
