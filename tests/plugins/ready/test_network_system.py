import numpy as np
import pytest
import soundfile
import soxr

import spkframe

RATE, ENROLLED = 16_000, 3


@pytest.fixture(scope="module")
def readers(speech):
    """For six readers, an enrolment and a test from another chapter."""
    found = {}
    for folder in sorted(speech.glob("LibriSpeech/dev-clean/*/")):
        if len(found) < 2 * ENROLLED and len(chapters := sorted(folder.glob("*/"))) > 1:
            files = [max(each.iterdir(), key=lambda f: f.stat().st_size) for each in chapters]
            found[folder.name] = [soundfile.read(file, 6 * RATE)[0] for file in files[:2]]
    return found


@pytest.fixture(scope="module")
def library(networks, readers, tmp_path_factory):
    made = spkframe.Library(tmp_path_factory.mktemp("ready") / "a.h5", recipe="everyday_campplus")
    for name in list(readers)[:ENROLLED]:
        made.enroll(name, (readers[name][0], RATE))
    return made


@pytest.mark.parametrize(("rate", "band"), [(RATE, "wide"), (8000, "narrow")])
def test_it_names_its_speakers_and_no_stranger(library, readers, rate, band):
    found = [library.identify((soxr.resample(t, RATE, rate), rate)) for _, t in readers.values()]
    assert [each.closest for each in found[:ENROLLED]] == [*readers][:ENROLLED]
    assert sum(each.speaker is None for each in found[:ENROLLED]) <= (band == "narrow")
    assert [each.speaker for each in found[ENROLLED:]] == [None] * ENROLLED
    assert {(each.band, each.calibrated) for each in found} == {(band, True)}


def test_a_library_of_one_scores_the_same_both_ways(networks, readers, tmp_path):
    pair, ratios = next(iter(readers.values())), []
    for index in (0, 1):
        alone = spkframe.Library(tmp_path / f"{index}.h5", recipe="everyday_campplus")
        alone.enroll("a", (pair[index], RATE))
        ratios.append(alone.verify("a", (pair[1 - index], RATE)).llr)
    assert np.ptp(ratios) < 0.01
    assert min(ratios) > 2.3
