import pickle

import pytest

from spkframe import AudioError
from spkframe.audio import AudioFile
from spkframe.plugin import OptionError


def test_the_file_and_the_cause_are_fields_that_survive_pickling(tmp_path):
    path = tmp_path / "empty.wav"
    path.touch()
    with pytest.raises(AudioError) as caught:
        _ = AudioFile(path).info
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.file, error.cause) == (str(path), "empty: the file has 0 bytes.")
    assert str(error) == f"{path}: empty: the file has 0 bytes."


def test_a_cause_alone_is_the_whole_message():
    error = pickle.loads(pickle.dumps(AudioError("too short")))
    assert (str(error), error.cause, error.file) == ("too short", "too short", None)
    error = pickle.loads(pickle.dumps(OptionError("size must be odd", "size")))
    assert (str(error), error.option) == ("size must be odd", "size")
