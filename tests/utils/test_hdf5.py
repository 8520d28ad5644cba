import subprocess
import sys

import h5py
import numpy as np
import pytest

from spkframe import SpkframeError
from spkframe._utils.hdf5 import Document, Format, UnreadableError

FORMAT = Format("sample", 1)
ARRAYS = {
    "a/b": np.arange(12, dtype=np.float32).reshape(3, 4).T,
    "..": np.array(3),
    "empty": np.empty((0, 2)),
    "mask": np.array([True, False]),
}


@pytest.fixture
def path(tmp_path):
    FORMAT.write(tmp_path / "file.h5", Document({"name": "a/b <é>"}, ARRAYS))
    return tmp_path / "file.h5"


def assert_intact(document):
    assert document.meta == {"name": "a/b <é>"}
    assert document.arrays.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(document.arrays[name], array, strict=True)


def test_round_trip(path):
    assert_intact(FORMAT.read(path))


def test_objects_are_refused_and_the_old_file_stays(path):
    with pytest.raises(SpkframeError, match="only numbers"):
        FORMAT.write(path, Document({}, {"code": np.array([print])}))
    assert_intact(FORMAT.read(path))
    assert list(path.parent.iterdir()) == [path]


def test_damage_is_never_read_as_data(path):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    used = np.flatnonzero(np.frombuffer(whole, np.uint8))
    refused = 0
    for place in rng.choice(used, 150):
        flipped = bytearray(whole)
        flipped[place] ^= 1 << rng.integers(8)
        for content in (flipped, whole[:place]):
            path.write_bytes(content)
            try:
                assert_intact(FORMAT.read(path))
            except UnreadableError:
                refused += 1
    assert refused > 280


def test_other_formats_and_newer_versions_are_named(path):
    with pytest.raises(UnreadableError, match="not a spkframe library"):
        Format("library", 1).read(path)
    with pytest.raises(UnreadableError, match="newer spkframe"):
        Format("sample", 0).read(path)


@pytest.mark.parametrize("kind", ["link", "group link", "raw storage", "virtual"])
def test_nothing_outside_the_file_is_read(path, kind):
    # The other file holds the right values, so only refusing to look can fail the read.
    other, raw, values = path.with_name("other.h5"), path.with_name("raw"), ARRAYS["a/b"]
    other.write_bytes(path.read_bytes())
    raw.write_bytes(values.tobytes())
    with h5py.File(path, "a") as file:
        name = "arrays/a" if kind == "group link" else "arrays/a/b"
        del file[name]
        if kind == "raw storage":
            file.create_dataset(name, values.shape, values.dtype, external=[(raw, 0, 48)])
        elif kind == "virtual":
            layout = h5py.VirtualLayout(values.shape, values.dtype)
            layout[:] = h5py.VirtualSource(str(other), name, values.shape)
            file.create_virtual_dataset(name, layout)
        else:
            file[name] = h5py.ExternalLink(str(other), name)
    with pytest.raises(UnreadableError, match=r"is a link|not stored plainly"):
        FORMAT.read(path)


@pytest.mark.skipif(sys.platform == "win32", reason="it needs an interval timer")
def test_ctrl_c_at_any_moment_of_a_write_is_only_ctrl_c(tmp_path):
    code = """
import random, signal, sys, numpy as np
from pathlib import Path
from spkframe._utils.hdf5 import Document, Format
kind, path = Format("test", 1), Path(sys.argv[1])
document = Document({}, {str(n): np.arange(100) for n in range(5)})
kind.write(path, document)
signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
random.seed(0)
for _ in range(100):
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-3, 4e-3))
        for _ in range(100):
            kind.write(path, document, durable=False)
    except KeyboardInterrupt:
        pass
    assert len(kind.read(path).arrays) == 5
"""
    subprocess.run([sys.executable, "-c", code, tmp_path / "file.h5"], check=True, timeout=100)
