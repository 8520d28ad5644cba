"""Checks of the steps that act on enrolled people."""

from typing import get_args

import numpy as np

from spkframe.audio import AudioArray
from spkframe.corpora import load_corpus
from spkframe.data.arrays import Floats
from spkframe.data.decision import USUAL, Decision
from spkframe.data.voiceprint import Voiceprint, with_added
from spkframe.engine.execution.workers import Workers
from spkframe.plugin.people import EnrolmentCheck, LiveRule, Verdict
from spkframe.recipe.stored import ready_system, ready_systems
from spkframe.testing.fixtures import RATE
from spkframe.testing.rig import require, require_type, rule
from spkframe.voices.checking import PeopleForCheck
from spkframe.voices.hearing import clip_of, hear
from spkframe.voices.live import LiveFeed
from spkframe.voices.people import People
from spkframe.voices.system import VoiceSystem

_MOST_HELD_SECONDS = 90


def check_enrolment_check(step: EnrolmentCheck) -> None:
    people = _two_people()
    new = {_voiceprint(people.system, voice, take): "0" for voice, take in ((0, 1), (2, 0))}
    with rule("a voice that has all the speech is the main one"):
        require(step.is_main_voice(1.0), "is_main_voice(1.0) is false")
    for enrolled in (People(people.system), people):
        with rule('verdicts() gives "refused" or "doubtful", for new voiceprints only'):
            verdicts = step.verdicts(PeopleForCheck(enrolled, Workers()), new)
            require(verdicts.keys() <= new.keys(), "it judged another voiceprint")
            require(set(verdicts.values()) <= set(get_args(Verdict)), f"it gave {verdicts}")


def check_live_rule(step: LiveRule) -> None:
    people = _two_people()
    for current in (lambda: None, lambda: people):
        feed = LiveFeed(current, RATE, USUAL, step)
        with rule("a follower gives a Decision or None"):
            for _, decision in feed.add(_speech(0, 1)) + feed.end():
                require_type("the follower", decision, Decision)
    with rule("a follower drops old audio"):
        feed = LiveFeed(lambda: people, RATE, USUAL, step)
        feed.add(np.zeros(2 * _MOST_HELD_SECONDS * RATE, np.float32))
        require(feed.kept_seconds <= _MOST_HELD_SECONDS, "call keep_last()")


def _two_people() -> People:
    """With the ready-made system that needs no download."""
    system = VoiceSystem.of(ready_system(ready_systems()[-1]), seed=0)
    names = {_voiceprint(system, voice, 0): str(voice) for voice in (0, 1)}
    return People(system).with_voiceprints(with_added({}, names), Workers())[0]


def _voiceprint(system: VoiceSystem, voice: int, take: int) -> Voiceprint:
    return system.with_all_features(
        hear(system, clip_of(AudioArray(_speech(voice, take), RATE)), "enroll")
    )


def _speech(voice: int, take: int) -> Floats:
    """Three seconds of a synthetic voice. A speech detector would refuse a `ToyVoice`."""
    corpus = load_corpus("synthetic:speakers=3,sessions=1,seconds=10")
    recordings = list(dict.fromkeys(utterance.recording for utterance in corpus.utterances))
    return next(recordings[voice].read([(3 * take, 3 * take + 3)], RATE))
