"""A small HTTP server on loopback, for the kubelet stand-in, exporters and faulty proxies."""

import ssl
import tempfile
import threading
from contextlib import contextmanager, suppress
from copy import copy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.certificates import self_signed


@contextmanager
def serving(answer, tls=False):
    """`answer(request)` returns the status, the body and perhaps headers."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True  # Or each body would wait 40 ms behind its headers.

        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.requests.append(copy(self))  # One handler serves a whole connection.
            server.paths.append(self.path)
            status, body, *headers = answer(self)
            body = body.encode() if isinstance(body, str) else body
            with suppress(OSError):
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **dict(*headers)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

        def do_POST(self):
            self.do_GET()

        def do_CONNECT(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.paths, server.port = [], [], server.server_address[1]
        server.url = f"http{'s' * tls}://127.0.0.1:{server.port}"
        server.handle_error = lambda *_: None
        if tls:
            server.certificate, key = self_signed()
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            with tempfile.NamedTemporaryFile("w", buffering=1) as file:
                file.write(server.certificate + key)
                context.load_cert_chain(file.name)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
