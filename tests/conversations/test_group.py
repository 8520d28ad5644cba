import json

import numpy as np
import pytest
import soxr

from library_support import RATE, voice, write
from spkframe import Recognizer, SpkframeError, group
from spkframe.engine.pipeline.clip import Clip


def test_clips_are_sorted_by_voice(hum, talk):
    owners = [2, 0, 2, 1, 0, 1, 1, 2, 0]
    clips = np.split(talk(*((owner, 1) for owner in owners)), len(owners))
    sounds = [(clip, RATE) for clip in clips]
    assert [each.group for each in group(sounds, recognizer=hum)] == [1, 2, 1, 3, 2, 3, 3, 1, 2]
    assert {each.group for each in group(sounds, recognizer=hum, speakers=2)} == {1, 2}
    assert [each.group for each in group(sounds[:1], recognizer=hum)] == [1]
    assert group([], recognizer=hum) == []
    with pytest.raises(SpkframeError, match="from 1 to 9"):
        group(sounds, recognizer=hum, speakers=10)


def test_the_command_takes_a_folder_and_names_what_it_cannot_use(cli, tmp_path):
    for name, sound in {"a": voice(1), "b": voice(6), "c": voice(1, 8), "d": voice(6, 8)}.items():
        write(tmp_path / "clips" / f"{name}.wav", sound)
    write(tmp_path / "silent.wav", (np.zeros(RATE), RATE))
    code, output, messages = cli("group", "silent.wav", "clips", "--json", "--recipe", "everyday")
    first, *rest = json.loads(output)
    assert (code, first) == (1, {"file": "silent.wav", "error": "silent"})
    assert [each["group"] for each in rest] == [1, 2, 1, 2]
    assert "silent.wav: silent." in messages


def test_the_narrow_band_is_computed_only_beside_a_narrow_clip(monkeypatch):
    chains, original = [], Clip.frames
    monkeypatch.setattr(Clip, "frames", lambda s, c: chains.append(c) or original(s, c))
    sounds, system = [voice(1), voice(6), voice(1, 8), voice(6, 8)], Recognizer("everyday")
    assert [each.group for each in group(sounds, recognizer=system)] == [1, 2, 1, 2]
    assert len(chains) == 2 * len(sounds)
    call = (soxr.resample(voice(6, 12, 8)[0], RATE, 8000), 8000)
    found = group([*sounds, call], recognizer=system, speakers=2)
    assert [each.group for each in found] == [1, 2, 1, 2, 2]
