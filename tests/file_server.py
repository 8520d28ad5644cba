"""A web server on this machine, in the place of a network's publisher."""

import re
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(self.path)
        server.headers.append(self.headers)
        server.awake.wait()
        mishap = server.mishaps.pop(0) if server.mishaps else None
        body = server.files.get(self.path)
        if mishap == "hang up":
            return
        if isinstance(mishap, int):
            self.answer(mishap)
        elif isinstance(mishap, tuple):
            self.answer(mishap[0], {"Retry-After": mishap[1]})
        elif body is None:
            self.answer(404)
        elif isinstance(body, str):
            self.answer(302, {"Location": body})
        else:
            self.send_file(body, mishap)

    def send_file(self, body, mishap):
        status, headers = 200, {}
        if self.server.gives_versions:
            headers["ETag"] = f'"{zlib.crc32(body)}"'
        wanted = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        if wanted and self.server.gives_ranges:
            start, end = int(wanted[1]), len(body)
            if start >= end:
                self.answer(416, {"Content-Range": f"bytes */{end}"})
                return
            if mishap == "wrong part":
                start -= 1
            if mishap == "short part":
                end = start + 1000
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{len(body)}"
            status, body = 206, body[start:end]
        headers["Content-Length"] = None if mishap == "unsized" else len(body)
        self.answer(status, headers)
        self.wfile.write(body[: len(body) // 2] if mishap in ("cut", "stall", "unsized") else body)
        if mishap == "stall":
            self.server.closing.wait()

    def answer(self, status, headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": 0} | (headers or {})).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def file_server():
    """It serves `server.files` by path, at `server.address`. A text there is a redirection.

    It notes requests in `server.asked` and `server.headers`, and answers while `server.awake` is
    set. `server.gives_ranges` and `server.gives_versions` turn on Range and ETag. Each request
    first meets the next of `server.mishaps`: a status, a status with its Retry-After, "cut" (half
    the file), "stall" (half, then silence), "unsized" (half, with no length announced), "hang up",
    "wrong part" or "short part".
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.address = f"http://127.0.0.1:{server.server_port}"
        server.files, server.asked, server.headers, server.mishaps = {}, [], [], []
        server.gives_ranges = server.gives_versions = False
        server.awake, server.closing = threading.Event(), threading.Event()
        server.awake.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.awake.set()
        server.closing.set()
        server.shutdown()


@contextmanager
def serving(monkeypatch, cache):
    """Goes online, with an empty cache and a `file_server` as Hugging Face's mirror."""
    with file_server() as server:
        monkeypatch.setenv("HF_ENDPOINT", f"{server.address}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("SPKFRAME_CACHE", str(cache))
        monkeypatch.setenv("SPKFRAME_OFFLINE", "0")
        for variable in ("SPKFRAME_MODELS", "HF_TOKEN", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(variable, raising=False)
        yield server
