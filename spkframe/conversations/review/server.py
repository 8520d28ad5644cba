"""The review page's server. It answers only its own page, on this computer."""

import io
import os
import secrets
import socket
import threading
import webbrowser
from pathlib import Path
from typing import Any
from urllib.parse import quote

import cattrs
from flask import Flask, Response, abort, request, send_file
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from spkframe._utils.errors import SpkframeError, remedy_for
from spkframe._utils.files import distinct_file_names
from spkframe._utils.text import visible
from spkframe.conversations.archive.removal import EARLIER_OUTPUTS
from spkframe.conversations.editing.file_of_turns import FileOfTurns
from spkframe.conversations.page.writing import rendered
from spkframe.conversations.review import sounds
from spkframe.conversations.review.changes import Change, apply
from spkframe.conversations.review.exports import export
from spkframe.conversations.review.transcripts import transcript_in
from spkframe.conversations.review.views import Json, Reviewed
from spkframe.library.inputs import PathLike
from spkframe.voices.renaming import WouldMerge

LOOPBACK = "127.0.0.1"
MOST_REQUEST_BYTES = 100_000
HEADERS = {
    "Cache-Control": "no-store",  # The browser must keep no voice or word on its disk.
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def review(
    path: PathLike,
    *,
    transcript: PathLike | None = None,
    port: int = 0,
    browser: bool = True,
    trust: bool = False,
    jobs: int | None = None,
) -> None:
    """Serve a page that edits an archive or a file of turns, until it is interrupted.

    It prints the page's address and, with `browser`, opens it. `transcript` is a file or a folder.
    By default, any free `port` is taken.
    """
    given = None if transcript is None else Path(transcript).expanduser()
    reviewed = Reviewed(Path(path).expanduser(), given, trust, jobs)
    server, address = listening(reviewed, port)
    with server:
        print(address, flush=True)
        if browser:  # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        server.serve_forever()
    reviewed.wait_for_work()


def listening(reviewed: Reviewed, port: int) -> tuple[BaseWSGIServer, str]:
    """A server that is ready to serve, and the page's address. Unusable files are refused now."""
    transcripts = list(reviewed.transcripts(reviewed.store.read()).values())
    if isinstance(reviewed.store, FileOfTurns):
        reviewed.store.check_editable()
    if len(transcripts) == 1:
        transcript_in(transcripts[0])
    try:
        bound = socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = f"Port {port} cannot be used ({os.strerror(error.errno or 0)})."
        raise SpkframeError(f"{cause} Choose another, or leave out --port.") from None
    with bound:
        port, token = bound.getsockname()[1], secrets.token_urlsafe(24)
        app = _app(reviewed, port, token)
        server = make_server(
            LOOPBACK, port, app, threaded=True, request_handler=_Unlogged, fd=bound.fileno()
        )
    return server, f"http://{LOOPBACK}:{port}/{token}/"


class _Unlogged(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        """A request's line holds the token, and the words that were searched for."""


def _app(reviewed: Reviewed, port: int, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MOST_REQUEST_BYTES
    _guard(app, port, token)
    _add_views(app, reviewed, f"/{token}/")
    _add_files(app, reviewed, f"/{token}/")

    @app.post(f"/{token}/edit")
    def edit() -> Json:
        try:
            change = cattrs.structure(request.get_json(), Change)
        except (cattrs.BaseValidationError, TypeError):
            abort(400)
        message = apply(reviewed, change)
        return {"message": message, "version": reviewed.store.read().version}

    @app.errorhandler(SpkframeError)
    def refuse(error: SpkframeError) -> tuple[Json, int]:
        question = error.question if isinstance(error, WouldMerge) else None
        return {"error": visible(error), "question": question}, 409

    @app.errorhandler(OSError)
    def fail(error: OSError) -> tuple[Json, int]:
        return {"error": visible(f"{error}. {remedy_for(error)}")}, 409

    return app


def _guard(app: Flask, port: int, token: str) -> None:
    # A browser leaves the usual port out.
    hosts = [f"{name}:{port}".removesuffix(":80") for name in (LOOPBACK, "localhost")]

    @app.before_request
    def refuse_others() -> None:
        """Another host's name may be a site that has pointed that name at this computer."""
        host = request.headers.get("Host")
        is_own_page = request.headers.get("Origin") in (
            None,
            f"http://{host}",
        ) and request.headers.get("Sec-Fetch-Site") in (None, "none", "same-origin")
        given = request.path.split("/")[1].encode(errors="replace")
        has_token = secrets.compare_digest(given, token.encode())
        if not (host in hosts and is_own_page and has_token):
            abort(403, "Open the address that spkframe review printed.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response


def _add_views(app: Flask, reviewed: Reviewed, root: str) -> None:
    app.get(f"{root}people")(reviewed.people)
    app.get(f"{root}recordings")(reviewed.recordings)
    app.get(f"{root}recording/<key>")(reviewed.recording)

    @app.get(root)
    def page() -> str:
        return rendered("review/review", title=visible(reviewed.path.name))

    @app.get(f"{root}state")
    def state() -> Json:
        return reviewed.state(reviewed.store.read(), request.args.get("recording", ""))

    @app.get(f"{root}search")
    def search() -> Json:
        return reviewed.search(request.args["query"], request.args.get("first", 0, int))

    @app.get(f"{root}duplicates")
    def duplicates() -> Json:
        return reviewed.duplicates(request.args.get("most", 0, int))

    @app.get(f"{root}removal")
    def removal() -> Json:
        name, warnings = request.args["name"], [EARLIER_OUTPUTS]
        try:
            pairs = reviewed.likely_duplicates()
        except SpkframeError as error:
            pairs = []
            warnings.append(f"Other labels of this person could not be looked for. {error}")
        lookalikes = [pair.other_than(name) for pair in pairs if name in (pair.first, pair.second)]
        return {"lookalikes": lookalikes, "warnings": warnings}


def _add_files(app: Flask, reviewed: Reviewed, root: str) -> None:
    @app.get(f"{root}audio/<key>")
    def audio(key: str) -> Response:
        content, version = reviewed.audio(key)
        return send_file(io.BytesIO(content), "audio/wav", etag=version)

    @app.get(f"{root}sample")
    def sample() -> Response:
        name, number = request.args["name"], request.args.get("number", 0, int)
        return Response(sounds.sample(reviewed.store.read(), name, number), mimetype="audio/wav")

    @app.get(f"{root}export")
    def exported() -> Response:
        contents, key = reviewed.store.read(), request.args.get("recording")
        keys, source = list(contents.files()), reviewed.path
        if key is not None:
            keys, source = [key], Path(str(reviewed.diarization(contents, key).recording))
        (stem,) = distinct_file_names([source.stem])
        kind, transcripts = request.args["kind"], reviewed.transcripts(contents)
        name, content, left_out = export(contents, transcripts, kind, keys, stem)
        headers = {"X-File-Name": quote(name), "X-Left-Out": quote(visible(left_out))}
        return Response(content, mimetype="application/octet-stream", headers=headers)
