"""A web server on this machine, in the place of a network's publisher."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(monkeypatch, cache):
    """Goes online, with an empty cache and the server as Hugging Face's mirror.

    It serves `server.files` by path, notes paths in `server.asked`, and answers while
    `server.awake` is set. A file in `server.broken` stops half way.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            server.awake.wait()
            if (body := server.files.get(self.path)) is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return self.wfile.write(body[: len(body) // 2] if self.path in server.broken else body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.broken, server.awake = {}, [], set(), threading.Event()
        server.awake.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("SPKFRAME_CACHE", str(cache))
        monkeypatch.setenv("SPKFRAME_OFFLINE", "0")
        monkeypatch.delenv("SPKFRAME_MODELS", raising=False)
        yield server
        server.awake.set()
        server.shutdown()
