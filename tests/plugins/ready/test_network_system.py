import numpy as np
import pytest
import soundfile
import soxr

import spkframe

RATE, ENROLLED = 16_000, 3


@pytest.fixture(scope="module")
def readers(speech):
    """For six readers, an enrolment and a test from another chapter."""
    by_reader = {}
    for folder in sorted(speech.glob("LibriSpeech/dev-clean/*/")):
        if len(by_reader) < 2 * ENROLLED and len(chapters := sorted(folder.glob("*/"))) > 1:
            files = [max(chapter.iterdir(), key=lambda f: f.stat().st_size) for chapter in chapters]
            by_reader[folder.name] = [soundfile.read(file, 6 * RATE)[0] for file in files[:2]]
    return by_reader


@pytest.fixture(scope="module", params=["everyday_fused", "everyday_campplus"])
def library(request, networks, readers, tmp_path_factory):
    made = spkframe.Library(tmp_path_factory.mktemp("ready") / "a.h5", recipe=request.param)
    for name in list(readers)[:ENROLLED]:
        made.enroll(name, (readers[name][0], RATE))
    return made


@pytest.mark.parametrize(("rate", "band"), [(RATE, "wide"), (8000, "narrow")])
def test_it_names_its_speakers_and_no_stranger(library, readers, rate, band):
    answers = [library.identify((soxr.resample(t, RATE, rate), rate)) for _, t in readers.values()]
    assert [answer.closest for answer in answers[:ENROLLED]] == [*readers][:ENROLLED]
    assert sum(answer.speaker is None for answer in answers[:ENROLLED]) <= (band == "narrow")
    assert [answer.speaker for answer in answers[ENROLLED:]] == [None] * ENROLLED
    assert {(answer.band, answer.calibrated) for answer in answers} == {(band, True)}


def test_a_library_of_one_scores_the_same_both_ways(networks, readers, tmp_path):
    pair, ratios = next(iter(readers.values())), []
    for index in (0, 1):
        alone = spkframe.Library(tmp_path / f"{index}.h5")
        alone.enroll("a", (pair[index], RATE))
        ratios.append(alone.verify("a", (pair[1 - index], RATE)).llr)
    assert np.ptp(ratios) < 0.01
    assert min(ratios) > 2.3


def test_people_from_calls_and_from_wide_band_speech_share_a_library(networks, readers):
    (wide, (enrolment, test)), (narrow, (call, _)), *_ = readers.items()
    library = spkframe.Library()
    library.enroll(wide, (enrolment, RATE))
    library.enroll(narrow, (soxr.resample(call, RATE, 8000), 8000))
    answer = library.identify((test[: 3 * RATE], RATE))
    assert (answer.speaker, answer.band) == (wide, "wide")
    assert answer.scores[narrow] < 0
