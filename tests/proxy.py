"""A proxy on loopback in front of a test's own server. It counts requests, and spoils those that the test picks."""

import http.client
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

CUT_BEFORE = "cut before the server hears of it"
CUT_AFTER = "cut after the server has done it"
CUT_IN_BODY = "cut in the middle of the answer"
_CODES = {403: "AccessDenied", 409: "ConditionalRequestConflict", 501: "NotImplemented", 503: "SlowDown"}


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict


class Proxy(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target = urlsplit(target).netloc
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.fault = lambda request: None
        """Gives a status to answer with, a way to cut the connection, or None."""

    def spoil_next(self, *faults, when=lambda request: True):
        waiting = list(faults)
        self.fault = lambda request: waiting.pop(0) if waiting and when(request) else None
        return waiting


@contextmanager
def proxy_to(target):
    with Proxy(target) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        address = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, unquote(address.path), dict(parse_qsl(address.query)), headers)
        self.server.requests.append(request)
        fault = self.server.fault(request)
        self.close_connection = isinstance(fault, str)
        if isinstance(fault, int):
            error = f"<Error><Code>{_CODES.get(fault, fault)}</Code><Message>By the proxy</Message></Error>".encode()
            self.answer(fault, {"Content-Type": "application/xml", "Content-Length": len(error)}, error)
        elif fault != CUT_BEFORE:
            with closing(http.client.HTTPConnection(self.server.target)) as server:
                server.request(self.command, self.path, body or None, headers)  # With our Host, which is signed.
                answer = server.getresponse()
                content = answer.read()
            passed = {name.title(): value for name, value in answer.getheaders()}
            for name in "Connection", "Transfer-Encoding", "Keep-Alive":
                passed.pop(name, None)
            passed.setdefault("Content-Length", len(content))
            if fault != CUT_AFTER:
                self.answer(answer.status, passed, content[: len(content) // 2] if fault else content)

    def handle(self):
        with suppress(ConnectionResetError):  # A client may drop a connection that it kept open.
            super().handle()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_):
        pass
