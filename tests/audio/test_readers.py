"""Other people's readers."""

import pytest

from spkframe import SpkframeError
from spkframe.audio import AudioFile, is_audio, walk
from spkframe.plugin.registry import load_plugin, registry

PLUGIN = """
import numpy as np
from spkframe.audio import Header, Reader
from spkframe.plugin import hookimpl

class Constant(Reader):
    name, suffixes = {name!r}, ({suffix!r},)

    def header(self, file):
        return Header(8000, 8000, 1, True)

    def decode(self, file, start, stop):
        yield np.full((stop - start, 1), {value}, np.float32)

@hookimpl
def register_readers():
    return [Constant]
"""


@pytest.fixture
def install(put, monkeypatch):
    monkeypatch.setattr(registry(), "entries", dict(registry().entries))

    def write(name, suffix, value=0.5):
        load_plugin(put(f"plugins/{name}.py", PLUGIN.format(name=name, suffix=suffix, value=value)))

    return write


def first_sample(path):
    return next(AudioFile(path).read([(0, 1)], 8000))[0]


@pytest.mark.parametrize("suffix", [".xyz", ".amr", ".wav"])
def test_a_reader_gets_every_file_with_its_suffix(install, make, suffix):
    path = (make("ann/a.wav") / "ann/a.wav").rename(make() / f"ann/a{suffix.upper()}")
    install("mine", suffix)
    assert first_sample(path) == 0.5
    assert walk(path.parent).audio == (path,)
    assert first_sample(make("b.flac") / "b.flac") != 0.5


def test_a_reloaded_reader_replaces_its_old_class(install, put):
    install("mine", ".xyz", 0.25)
    assert first_sample(put("a.xyz", "x")) == 0.25
    install("mine", ".abc", 0.75)
    assert first_sample(put("a.abc", "x")) == 0.75
    assert not is_audio("a.xyz")


def test_two_readers_for_one_suffix_are_an_error(install):
    install("first", ".xyz")
    install("second", ".XYZ")
    with pytest.raises(SpkframeError, match="'first' and 'second' both take"):
        is_audio("a.xyz")
