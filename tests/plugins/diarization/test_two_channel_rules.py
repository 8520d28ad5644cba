"""The two-channel rule as a step: in recipes, in `--set`, and in a library."""

import json
import tomllib
from dataclasses import dataclass

import numpy as np
import pytest

import spkframe
from library_support import RATE, voice, write
from spkframe import Library, SpkframeError
from spkframe.data.recording import Turn
from spkframe.lists.write import dump_turns
from spkframe.plugin import Routing, TwoChannelRule
from spkframe.recipe import load_recipe
from spkframe.recipe.stored import describe
from spkframe.testing import check_step
from spkframe_diarization import ChannelLevels

EVERYDAY = ("--recipe", "everyday", "--set", "segmenter=windows")


@dataclass(frozen=True)
class RightOnly(TwoChannelRule):
    """Hears only the second channel."""

    name = "right_only"

    def route(self, channels):
        return Routing(lambda channel, times: np.full(len(times), float(channel)))

    def speech_amounts(self, channels, intervals):
        return np.array([0.0, 1.0])


@pytest.fixture
def call(tmp_path, register):
    """Ann speaks on the left from 0 to 6 s, and Bo on the right from 4 to 10 s."""
    register(RightOnly)
    ann, bo = np.pad(voice(0, 0, 6)[0], (0, 4 * RATE)), np.pad(voice(1, 0, 6)[0], (4 * RATE, 0))
    sound = np.column_stack([ann + 0.03 * bo, bo + 0.03 * ann])
    path = write(tmp_path / "calls" / "call.wav", (sound, RATE))
    dump_turns(path.with_suffix(".rttm"), {"call": [Turn(0, 6, "Ann"), Turn(4, 10, "Bo")]})
    return path


def recipe(**system):
    systems = {"a": {"ready": "everyday", "segmenter": "windows", **system}}
    return {"task": "diarization", "systems": systems}


def channels_of(row):
    return {turn.channel for turn in row.result.turns_by_recording()["call"]}


def test_a_sweep_measures_an_option_with_one_cache(call, tmp_path):
    swept = recipe(sweep={"channel_levels.isolation_db": [17, 60]})
    apart, mixed = spkframe.run_recipe(swept, call.parent, cache=tmp_path / "cache").rows
    assert (channels_of(apart), channels_of(mixed)) == ({0, 1}, {None})
    assert apart.figure("missed") < mixed.figure("missed")
    # The sides are the same two here, and only what is muted in them differs.
    muted = recipe(channel_levels={"above_echo_db": 200})
    (silent,) = spkframe.run_recipe(muted, call.parent, cache=tmp_path / "cache").rows
    assert silent.figure("missed") == 1


@pytest.mark.parametrize(("echo", "onset"), [(0.5, 0.4), (5, 0)])
def test_the_extremes_of_the_options_conform(echo, onset):
    check_step(ChannelLevels(echo_seconds=echo, onset_seconds=onset, loud_range_db=1))


def test_a_recipe_names_a_rule(call):
    (row,) = spkframe.run_recipe(recipe(two_channel_rule="right_only"), call.parent).rows
    assert channels_of(row) == {None}


def test_a_system_that_names_no_rule_is_stored_without_one():
    loaded = load_recipe(recipe())
    for source in (loaded, load_recipe(tomllib.loads(loaded.resolved))):
        assert "two_channel_rule" not in describe(source.conditions[0].entries[0].system)
    assert "isolation_db = 17" in loaded.resolved
    (entry,) = load_recipe(recipe(), {"channel_levels.isolation_db": 17}).conditions[0].entries
    assert "two_channel_rule" in describe(entry.system)


def test_diarize_takes_its_options(cli, call):
    def channels(*options):
        turns = json.loads(cli("diarize", call, "--json", *EVERYDAY, *options)[1])
        return {turn.get("channel") for turn in turns}

    assert channels() == {1, 2}
    assert channels("--set", "channel_levels.stereo_correlation=-1") == {None}


def test_a_library_keeps_its_rule_and_enrols_by_it(cli, call, tmp_path):
    code, _, messages = cli("enroll", "usual.h5", "--name", "Bo", call, *EVERYDAY)
    assert code and "both sides of this call speak" in messages
    named = ("--set", "two_channel_rule=right_only")
    code, _, messages = cli("enroll", "v.h5", "--name", "Bo", call, "--force", *EVERYDAY, *named)
    assert code == 0 and "only channel 2" in messages
    assert Library(tmp_path / "v.h5").recognizer.system.two_channel_rule == RightOnly()
    with pytest.raises(SpkframeError, match=r"--set asks for.*another two-channel rule"):
        Library(tmp_path / "v.h5", settings={"channel_levels.faint_db": 9}).enroll("Cy", voice(2))


def test_it_is_refused_where_it_would_do_nothing(cli, call):
    for command in (("group", call), ("match", call, call), ("embed", call, "--out", "a.npz")):
        code, _, messages = cli(
            *command, "--recipe", "everyday", "--set", "channel_levels.faint_db=9"
        )
        assert code == 1 and "no effect" in messages
    on_trials = {"systems": {"a": {"ready": "everyday", "two_channel_rule": "channel_levels"}}}
    with pytest.raises(SpkframeError, match="two_channel_rule of 'a' does nothing"):
        spkframe.run_recipe(on_trials)
