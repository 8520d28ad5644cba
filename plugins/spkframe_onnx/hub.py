"""The one ONNX file of a Hugging Face repository."""

import json
import re
from pathlib import Path
from urllib.parse import quote

from spkframe.plugin import SpkframeError, download

_HUB = "https://huggingface.co"


def fetch_from_hub(repository: str, revision: str | None) -> Path:
    """Each revision is looked up once, so that later runs need no connection and do not change."""
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repository, re.ASCII):
        raise SpkframeError(f"onnx.hub must be a repository as OWNER/NAME, not {repository!r}.")
    wanted = quote(revision or "main", safe="")
    folder = f"hub/{repository}/at-{wanted}"
    try:
        address = f"{_HUB}/api/models/{repository}/revision/{wanted}?blobs=true"
        listing = download(address, f"{folder}/files.json", None, quiet=True)
        commit, name, sha256 = _chosen(listing)
        address = f"{_HUB}/{repository}/resolve/{quote(commit)}/{quote(name)}"
        return download(address, f"{folder}/network.onnx", sha256)
    except SpkframeError as error:
        raise SpkframeError(
            f"Could not get '{repository}' from Hugging Face. {error} Check the name and the "
            "connection, or download the network yourself and set onnx.file."
        ) from None


def _chosen(listing: Path) -> tuple[str, str, str | None]:
    """The commit, the file's name, and its sum if the repository gives one."""
    try:
        described = json.loads(listing.read_bytes())
        files = [each for each in described["siblings"] if each["rfilename"].endswith(".onnx")]
        if len(files) == 1:
            return described["sha"], files[0]["rfilename"], files[0].get("lfs", {}).get("sha256")
        cause = f"It has {len(files)} .onnx files, not one."
    except (ValueError, LookupError, TypeError, AttributeError):
        cause = "The answer was not a list of files."
    listing.unlink(missing_ok=True)
    raise SpkframeError(cause)
