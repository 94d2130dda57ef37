"""What the gateway's tests call: an HTTP server on loopback, and an MCP server with awkward tools."""

import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

PROBE = str(Path(__file__).parents[1] / "servers" / "probe.py")
WEBHOOK_SECRET = "whsec_dGVzdC1vbmx5LXdlYmhvb2stc2VjcmV0LTEyMw=="


@dataclass
class Received:
    method: str
    path: str
    headers: Message
    body: bytes


class Api(ThreadingHTTPServer):
    """Records each request. `answer(request)` gives (status, body, headers), or None to hang up."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.stopping = threading.Event()
        self.answer = lambda request: (200, {"ok": True}, {})

    def answers(self, *answers):
        """Give these in turn, and then the last one for ever."""
        queue = list(answers)
        self.answer = lambda request: queue.pop(0) if len(queue) > 1 else queue[0]

    def hang(self, request):
        self.stopping.wait()

    def hold(self):
        """Answer nothing until the event that this returns is set."""
        release = threading.Event()

        def answer(request):
            while not (release.wait(0.01) or self.stopping.is_set()):
                pass
            return 200, {"ok": True}, {}

        self.answer = answer
        return release

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Received(self.command, self.path, self.headers, body)
        self.server.requests.append(request)
        if answer := self.server.answer(request):
            status, body, headers = answer
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in ({"Content-Type": "application/json", "Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def log_message(self, *args):
        pass


@contextmanager
def running_api():
    with Api() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()


@pytest.fixture
def api():
    with running_api() as server:
        yield server


@pytest.fixture
def closed_url():
    """A port that this test holds and nothing listens on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@contextmanager
def probe_over_http():
    with subprocess.Popen([sys.executable, PROBE, "--http"], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value
