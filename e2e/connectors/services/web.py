"""An HTTP server in this process."""

import json
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Request(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        # Its client may have been killed.
        if len(self.body) == int(self.headers.get("content-length", 0)):
            with suppress(ConnectionError):
                self.server.serve(self)

    do_GET = do_HEAD = do_PUT = do_DELETE = do_POST

    def reply(self, status, body=None, **headers):
        content = b"" if body is None else json.dumps(body).encode()
        self.begin(status, content_length=len(content), **headers)
        self.wfile.write(content)

    def begin(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving(serve, certificates=None):
    """Gives the URL at which `serve` is called with each request."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Request)
    server.serve = serve
    if certificates:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificates / "server.pem")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield f"http{'s' * bool(certificates)}://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()
