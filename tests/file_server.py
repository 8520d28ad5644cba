"""A web server on this machine, in the place of a network's publisher."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(monkeypatch, cache):
    """Goes online, with an empty cache and the server as Hugging Face's mirror.

    It serves `server.files` by path, notes paths in `server.asked`, and answers while
    `server.awake` is set. Each request first meets the next of `server.mishaps`: a status, a
    status with its Retry-After, "cut" (half the file), "unsized" (half, with no length announced)
    or "hang up".
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            server.awake.wait()
            mishap = server.mishaps.pop(0) if server.mishaps else None
            if mishap == "hang up":
                return
            body = server.files.get(self.path)
            status = 404 if body is None else 200
            if isinstance(mishap, int | tuple):
                status, body = mishap if isinstance(mishap, int) else mishap[0], None
            self.send_response(status)
            if isinstance(mishap, tuple):
                self.send_header("Retry-After", mishap[1])
            body = body or b""
            if mishap != "unsized":
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if mishap else body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.mishaps, server.awake = {}, [], [], threading.Event()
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
