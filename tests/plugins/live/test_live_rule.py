"""The live rule on scripted talk, where each voice's scores are given."""

from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import numpy as np
import pytest

from spkframe.data.intervals import length, overlapped, shared
from spkframe.plugin import Decision, Strictness
from spkframe_live import RepeatedLooks

THRESHOLD = 3.0
RATIOS = {
    "Ann": [8, -6],
    "Bob": [-6, 8],
    "faint Ann": [3.3, -6],
    "fainter Ann": [2.5, -6],
    "muffled Ann": [0.5, 0.4],
    "stranger": [-6, -6],
    "another stranger": [-6, -6],
}


@dataclass
class Script:
    """A `LiveAudio` of turns `(start, end, voice)`. A window scores the mean of what it holds."""

    turns: list
    names: tuple = ("Ann", "Bob")
    seconds: float = 0.0
    has_ended: bool = False
    kept_from: float = 0.0
    judged: list = field(default_factory=list)
    most_kept: float = 0.0

    def keep_last(self, seconds):
        self.kept_from = max(self.kept_from, self.seconds - seconds)
        self.most_kept = max(self.most_kept, self.seconds - self.kept_from)
        return self.between(0, self.seconds)

    def between(self, start, end):
        start, end = np.clip([start, end], self.kept_from, self.seconds)
        times = np.clip([turn[:2] for turn in self.turns], start, end)
        return SimpleNamespace(start=start, seconds=end - start, times=times)

    def speech(self, window):
        return SimpleNamespace(speech=window.times - window.start, quality={})

    def overlap(self, window):
        return overlapped(window.times)

    def judge(self, window, quality, strictness):
        self.judged.append(window.seconds)
        ratios = [RATIOS[voice][: len(self.names)] for *_, voice in self.turns]
        scores = np.average(ratios, axis=0, weights=np.diff(window.times)[:, 0])
        quality = {"seconds": length(shared(window.times, window.times))}
        heard = Decision(scores, scores.argmax(), scores.max(), probability=0.5, quality=quality)
        return replace(heard, names=self.names).at(strictness.threshold or THRESHOLD)

    def compare(self, earlier, later):
        first, second = (self.turns[np.diff(each.times).argmax()][2] for each in (earlier, later))
        return 5.0 if first == second else -5.0

    def follow(self, threshold=None, **options):
        """Each decision, with its second."""
        rule = RepeatedLooks(**options)
        follower, decisions = rule.follower(Strictness(threshold)), []
        while not self.has_ended:
            self.seconds += rule.hop
            self.has_ended = self.seconds > max(end for _, end, _ in self.turns) + 2
            while decision := follower(self):
                decisions.append((self.seconds, decision))
                if not decision.final:
                    break
        return decisions

    def finals(self, **options):
        return [decision for _, decision in self.follow(**options) if decision.final]

    def final_names(self, **options):
        return [decision.speaker for decision in self.finals(**options)]


def apart(*voices, seconds=2):
    return [(n * (seconds + 1), n * (seconds + 1) + seconds, v) for n, v in enumerate(voices)]


@pytest.mark.parametrize("gap", [0, 0.3, 1])
@pytest.mark.parametrize(
    "voices", [("Ann", "Bob"), ("Ann", "stranger"), ("stranger", "another stranger")]
)
def test_a_turn_ends_at_a_pause_or_at_another_voice(voices, gap):
    first, second = Script([(1, 5, voices[0]), (5 + gap, 9, voices[1])]).finals()
    assert [first.speaker, second.speaker] == [v if v in ("Ann", "Bob") else None for v in voices]
    times = [first.start, first.end, second.start, second.end]
    assert times == pytest.approx([1, 5, 5 + gap, 9], abs=0.01 if gap else 0.5)


def test_a_short_reply_does_not_keep_the_last_name():
    script = Script([(0, 4, "Ann"), (4.2, 4.7, "Bob"), (4.9, 8, "Ann")])
    assert script.final_names() == ["Ann", None, "Ann"]


def test_a_mistaken_cut_does_not_cost_the_name():
    assert Script([(0, 4, "Ann"), (4.3, 5.8, "muffled Ann")]).final_names(change=0.5) == ["Ann"] * 2
    assert Script([(0, 4, "Ann"), (5, 7, "muffled Ann")]).final_names() == ["Ann", None]


def test_a_turns_end_comes_alone_so_that_feed_shows_it():
    decisions = Script([(0, 3, "Ann"), (3, 6, "Bob"), (6.2, 9, "Ann")]).follow()
    times = [time for time, _ in decisions]
    assert len(set(times)) == len(times)


def test_no_turn_is_lost_in_a_long_hop():
    script = Script(apart("Ann", "Bob", "Ann", "Bob"))
    assert script.final_names(hop=10, window=10) == ["Ann", "Bob", "Ann", "Bob"]


def test_a_name_is_withheld_while_another_voice_overlaps():
    decisions = Script([(0, 12, "Ann"), (5, 6.5, "faint Ann")]).follow()
    unnamed = [time for time, decision in decisions if decision.speaker is None]
    assert 5 < min(unnamed) < 6 and 6.5 <= max(unnamed) < 7.5
    assert {decision.start for _, decision in decisions} == {0}
    assert decisions[-1][1].speaker == "Ann"


def test_a_weak_match_is_named_as_its_speech_adds_up():
    assert Script(apart("faint Ann")).final_names() == [None]
    assert Script(apart("faint Ann", seconds=6)).final_names() == ["Ann"]
    assert Script(apart(*["faint Ann"] * 3)).final_names(credit=0) == [None, None, "Ann"]
    assert Script(apart("faint Ann")).final_names(threshold=THRESHOLD) == ["Ann"]


def test_only_one_of_several_people_gets_credit_and_only_for_short_turns():
    turns = apart("Ann", "Ann", "Ann", "fainter Ann")
    assert Script(turns).final_names()[-1] == "Ann"
    assert Script(turns, names=("Ann",)).final_names()[-1] is None
    assert Script([*turns[:3], (10, 20, "fainter Ann")]).final_names()[-1] is None


def test_a_stranger_brings_the_margin_back():
    turns = apart("Ann", "Ann", "Ann", "stranger", "faint Ann")
    assert Script(turns, names=("Ann",)).final_names()[-2:] == [None, None]


def test_a_name_can_outlast_a_pause_in_which_its_audio_is_dropped():
    script = Script([(0, 4, "Ann"), (30, 30.5, "Ann")])
    (turn,) = script.finals(pause=100, longest=5)
    assert (turn.speaker, turn.start, turn.end) == ("Ann", 0, 30.5)


@pytest.mark.parametrize("voice", ["Ann", "stranger"])
def test_a_long_turn_takes_bounded_time_and_memory(voice):
    script = Script([(0, 200, voice)])
    (turn,) = script.finals(longest=20)
    assert (turn.start, turn.end) == (0, 200)
    assert max(script.judged) <= 21 and script.most_kept <= 23
    assert sum(script.judged) < 4 * 200
