"""Files that last for one run: a line of JSON, and then the arrays' bytes.

Opening an HDF5 file takes longer than reading a megabyte, and a run reads thousands of these.
"""

import json
from pathlib import Path

import numpy as np

from spkframe._utils.hdf5 import Document, UnreadableError, word_sum


def write(path: Path, document: Document) -> None:
    """In place: a reader that comes too early finds that the checksum fails."""
    joined = as_one(document)
    octets = joined.arrays["bytes"]
    try:
        with path.open("xb") as file:
            file.write(json.dumps([joined.meta, word_sum(octets.data)]).encode() + b"\n")
            file.write(octets.data)
    except FileExistsError:
        pass  # Another worker has computed the same.
    except OSError:
        path.unlink(missing_ok=True)
        raise


def read(path: Path) -> Document:
    with path.open("rb") as file:
        try:
            meta, checksum = json.loads(file.readline())
            octets = np.fromfile(file, np.uint8)
            if word_sum(octets.data) != checksum:
                raise ValueError("it fails its checksum")
            return apart(Document(meta, {"bytes": octets}))
        except (ValueError, TypeError, KeyError) as error:
            raise UnreadableError(f"{path}: this is damaged ({error}).") from error


def as_one(document: Document) -> Document:
    """With its arrays end to end, as one array of bytes."""
    # Wider types go first, so that each array is aligned.
    arrays = sorted(document.arrays.items(), key=lambda item: -item[1].itemsize)
    layout = [(name, array.dtype.str, array.shape, array.nbytes) for name, array in arrays]
    parts = [np.ascontiguousarray(array).reshape(-1).view(np.uint8) for _, array in arrays]
    octets = parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, np.uint8), *parts])
    return Document({**document.meta, "layout": layout}, {"bytes": octets})


def apart(document: Document) -> Document:
    """Undoes `as_one`."""
    unread, arrays = document.arrays["bytes"], {}
    for name, dtype, shape, size in document.meta["layout"]:
        arrays[name], unread = unread[:size].view(dtype).reshape(shape), unread[size:]
    return Document(document.meta, arrays)
