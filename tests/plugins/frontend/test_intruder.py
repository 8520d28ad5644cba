"""In runs, each speaker hums a tone of their own, so a spectrum shows who was mixed in."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
from scipy.signal import welch

from core_support import scores_of
from spkframe import AudioArray, Corpus, Recognizer, SpkframeError, Utterance, run_recipe
from spkframe.plugin import Audio, AudioFilter
from spkframe_frontend import Intruder

RATE = 16_000
TONE = np.sin(np.arange(2 * RATE, dtype=np.float32)) / 10
MEASURED, BACKGROUND = (1, 2, 3), range(4, 12)


def added(step, voice, seed=0):
    audio = Audio(TONE, RATE, other_voice=lambda seconds, rate, rng: voice)
    return step.apply(audio, np.random.default_rng(seed)).samples - TONE


@pytest.mark.parametrize(("share", "snr_db"), [(0.5, -6), (0.25, 0), (1, 5)])
def test_it_covers_its_share_of_either_end_at_its_level(share, snr_db):
    step, length, starts = Intruder(share=share, snr_db=(snr_db,)), round(share * len(TONE)), set()
    for seed in range(8):
        intrusion = added(step, np.resize(np.float32([1, -1]), 1000), seed)
        covered = np.flatnonzero(intrusion)
        assert len(covered) == length == np.ptp(covered) + 1
        ratio = np.mean(TONE**2) / np.mean(intrusion[covered] ** 2)
        assert 10 * np.log10(ratio) == pytest.approx(snr_db, abs=0.01)
        starts.add(covered[0])
    assert starts == {0, len(TONE) - length}


def test_it_avoids_the_intruders_pauses():
    voice = np.pad(np.ones(RATE, np.float32), RATE)
    assert np.count_nonzero(added(Intruder(), voice)) == RATE


@dataclass(frozen=True)
class Listener(AudioFilter):
    """Notes the loudest tone, which is the take's speaker, and any other tones."""

    name = "listener"
    heard: ClassVar[list] = []

    def apply(self, audio, rng):
        if audio.seconds > 0.9:  # Shorter audio is the check of the recipe.
            power = welch(audio.samples, RATE, nperseg=320)[1][:120:10]
            speaker = power.argmax()
            self.heard.append((speaker, set(np.flatnonzero(power > power.max() / 30)) - {speaker}))
        return audio


def hum(speaker, role, number=0, label=None):
    noise = np.random.default_rng([speaker, number, len(role)]).normal(0, 0.01, 2 * RATE)
    samples = noise + np.sin(2 * np.pi * 500 * speaker * np.arange(2 * RATE) / RATE) / 10
    name = f"{role} {speaker} {number}"
    return Utterance(name, str(label or speaker), AudioArray(samples, RATE), role=role)


@pytest.fixture
def mixed(register, tmp_path):
    """Runs a recipe with a quiet intruder. Gives the scores, and who was heard over whom."""
    register(Listener)

    def run(background=BACKGROUND, systems=None, extra=(), **defaults):
        Listener.heard.clear()
        spoken = [hum(who, role) for who in MEASURED for role in ("enroll", "test")]
        spoken += [hum(who, "background", number) for who in background for number in range(3)]
        usual = {"frontend": ["intruder", "listener", "filterbank"], "model": "mgm"}
        recipe = {
            "defaults": usual | {"intruder": {"snr_db": 6}} | defaults,
            "systems": systems or {"a": {}},
        }
        report = run_recipe(recipe, Corpus("hums", (*spoken, *extra)), jobs=1, cache=tmp_path)
        return scores_of(report), [pair for pair in Listener.heard if pair[1]]

    return run


def test_tests_alone_get_an_intruder_from_the_background(mixed):
    _, heard = mixed()
    assert [speaker for speaker, _ in heard] == list(MEASURED)
    assert all(len(others) == 1 and others <= set(BACKGROUND) for _, others in heard)


def test_systems_get_the_same_intruder(mixed):
    _, heard = mixed(systems={"a": {}, "b": {"intruder": {"share": 1}}})
    assert len(heard) == 6 and len({(speaker, *others) for speaker, others in heard}) == 3


def test_the_cache_follows_the_background(mixed):
    first, _ = mixed(background=[4])
    assert not mixed(background=[4])[1]
    other, heard = mixed(background=[5])
    assert [others for _, others in heard] == [{5}] * 3
    assert not np.array_equal(first["default", "a"], other["default", "a"])


@pytest.mark.parametrize("augment", ["intruder", "degrade"])
def test_a_background_speaker_never_intrudes_on_themselves(mixed, augment):
    ubm = {"model": "gmm_ubm", "gmm_ubm": {"components": 2}}
    degrade = {"filters": ["level", "intruder"]}
    _, heard = mixed([4, 5], frontend=["listener", "mfcc"], augment=augment, degrade=degrade, **ubm)
    assert sorted(heard) == [(4, {5})] * 3 + [(5, {4})] * 3


def test_tuning_speakers_do_not_intrude_on_tuning_tests(mixed):
    intruder = {"snr_db": 6, "apply_to": "tuning_test"}
    _, heard = mixed(intruder=intruder, blocks=["prune"])
    tuning = {speaker for speaker, _ in heard}
    assert tuning and all(others <= set(BACKGROUND) - tuning for _, others in heard)


def test_a_corpus_without_background_speakers_is_refused_before_any_work(mixed):
    with pytest.raises(SpkframeError, match="needs background speakers"):
        mixed(background=[])
    assert not Listener.heard


def test_a_background_of_enrolled_people_is_refused(mixed):
    with pytest.raises(SpkframeError, match="neither enrolled nor tested"):
        mixed(background=[], extra=[hum(4, "background", label=1)])


def test_it_is_refused_outside_a_run():
    system = {"frontend": ["intruder", "filterbank"], "model": "mgm"}
    with pytest.raises(SpkframeError, match="works only in a run"):
        Recognizer({"systems": {"a": system}}).fit([AudioArray(TONE, RATE)] * 2, ["a", "b"])
