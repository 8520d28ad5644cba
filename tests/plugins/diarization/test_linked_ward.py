"""The default clusterer, on made-up embeddings."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

import spkframe.recipe.stored
from library_support import voice
from spkframe import Library
from spkframe.numerics import unit
from spkframe.plugin import EmbeddedSpeech
from spkframe_diarization.cluster_statistics import Clusters, Items
from spkframe_diarization.linked_ward import LinkedWard, terms

DIMENSION, SECONDS = 192, 1.5


def directions(count, seed):
    """[count, dimension] nearly at right angles to each other."""
    return unit(np.random.default_rng(seed).normal(size=(count, DIMENSION)))


def in_turns(voices, turns):
    """[item] who speaks, with three items to a turn."""
    return np.tile(np.arange(voices).repeat(3), turns)


def embeddings(who, *, alike=0.0):
    """[item, dimension]. `alike` is the cosine of two voices' centres."""
    centres = alike**0.5 * directions(1, 0) + (1 - alike) ** 0.5 * directions(who.max() + 1, 1)
    return unit(centres[who] + 0.9 * directions(len(who), 2))


def heard(vectors, who=None, *, between=-15.0, **fields):
    """Successive stretches. Given `who`, the system's ratio for two voices is `between`."""

    def scores(groups):
        main = [np.bincount(who[rows]).argmax() for rows in groups]
        return np.where(np.equal.outer(main, main), 10.0, between)

    if who is not None:
        fields |= {"scores": scores, "threshold": 0.0}
    times = np.arange(len(vectors))[:, None] * SECONDS + [0, SECONDS]
    return EmbeddedSpeech(vectors.astype("f"), np.full(len(vectors), SECONDS), times, **fields)


def cluster(speech, **options):
    return LinkedWard(**options).cluster(speech, 1, len(speech))


def count(speech, **options):
    return len(set(cluster(speech, **options)))


def assert_same_people(labels, who):
    np.testing.assert_array_equal(np.equal.outer(labels, labels), np.equal.outer(who, who))


@pytest.mark.parametrize("with_ratios", [True, False])
@pytest.mark.parametrize("shared", [0, 1])
@pytest.mark.parametrize(("voices", "turns"), [(1, 10), (2, 5), (7, 3), (40, 2)])
def test_voices_are_counted_and_told_apart(voices, turns, shared, with_ratios):
    """The shared part raises the cosine of two people from 0 to 0.5, as a telephone line may."""
    who = in_turns(voices, turns)
    vectors = unit(embeddings(who) + shared * directions(1, 3))
    assert_same_people(cluster(heard(vectors, who if with_ratios else None)), who)


def test_a_long_recording_keeps_its_voices_and_one_that_speaks_once():
    who = np.r_[in_turns(4, 50), [4] * 8, in_turns(4, 50)]
    assert len(who) > 1000
    assert_same_people(cluster(heard(embeddings(who), who)), who)


def test_a_repeated_phrase_is_no_second_voice():
    vectors = embeddings(in_turns(1, 20))
    vectors[::5] = unit(vectors[0] + 0.1 * directions(12, 3))
    assert count(heard(vectors)) == 1


def test_a_small_blend_of_two_voices_is_no_third():
    """Though the system takes it for neither of them."""
    who = np.r_[in_turns(2, 10), [2] * 6]
    vectors = embeddings(who)
    assert count(heard(vectors, who, between=-5.0)) == 3
    vectors[who == 2] = unit(unit(directions(2, 1).sum(axis=0)) + 0.9 * directions(6, 3))
    labels = cluster(heard(vectors, who, between=-5.0))
    assert len(set(labels)) == 2
    assert_same_people(labels[who < 2], who[who < 2])


@pytest.mark.parametrize(("fewest", "most", "expected"), [(1, 2, 2), (2, 4, 3), (5, 6, 5)])
def test_the_count_stays_in_its_range(fewest, most, expected):
    who = in_turns(3, 4)
    assert len(set(LinkedWard().cluster(heard(embeddings(who), who), fewest, most))) == expected


def test_distance_parts_two_people_whom_the_system_takes_for_one():
    who = in_turns(2, 8)
    speech = heard(embeddings(who, alike=0.35), who, between=4.0)
    assert (count(speech), count(speech, distance=0)) == (2, 1)


def test_the_ratio_joins_one_person_on_two_microphones():
    microphone = in_turns(2, 8)
    speech = heard(embeddings(microphone, alike=0.68), microphone, between=20.0)
    assert (count(speech), count(speech, ratio=0)) == (1, 2)


def close_cases(part, alike=0.68, **fields):
    """One person who sounds two ways, by ever higher ratios between the two.

    The smaller weights decide only near the boundary, which moves whenever the defaults are fitted.
    """
    vectors = embeddings(part, alike=alike)
    return [heard(vectors, part, between=ratio, **fields) for ratio in np.arange(-15.0, 25)]


def assert_joins_more_with(option, cases):
    counts = {(count(speech), count(speech, **{option: 0})) for speech in cases}
    assert counts == {(2, 2), (1, 2), (1, 1)}


def test_links_join_what_the_segmenter_heard_as_one_voice():
    part = in_turns(2, 8)
    links = csr_array(sum(np.eye(len(part), k=k, dtype="f") for k in (-1, 1)))
    assert_joins_more_with("links", close_cases(part, links=links))


def test_a_far_smaller_cluster_is_joined_more_readily():
    assert_joins_more_with("minor", close_cases(np.repeat([0, 1, 0], [20, 3, 20]), alike=0.6))


def test_the_last_join_needs_more_evidence():
    cases = close_cases(in_turns(2, 8))
    assert {(count(speech, last=0), count(speech)) for speech in cases} == {(2, 2), (1, 2), (1, 1)}


def test_caution_joins_more_and_only_where_it_is_asked_for():
    cases = close_cases(in_turns(2, 8), cautious=True)
    assert_joins_more_with("caution", cases)
    for speech in cases[::3]:
        assert count(replace(speech, cautious=False)) == count(speech, caution=0)


def test_the_count_is_doubtful_only_near_the_boundary():
    step, cases = LinkedWard(), close_cases(in_turns(2, 8))
    answers = [(count(case), step.next_best_count(case, cluster(case))) for case in cases]
    assert list(dict.fromkeys(answers)) == [(2, None), (2, 1), (1, 2), (1, None)]


def test_a_loop_counts_once_across_batches():
    once = embeddings(in_turns(3, 20))
    assert Items.of(heard(np.tile(once, (50, 1))), 1).reliable.sum() == len(once)


def test_a_loop_that_outlasts_a_batch_adds_no_voices():
    who = in_turns(3, 20)
    once = embeddings(who)
    assert count(heard(np.tile(once, (50, 1)), np.tile(who, 50))) == 3


@pytest.mark.parametrize("with_ratios", [True, False])
@pytest.mark.parametrize("stretches", [2, 3, 4])
def test_a_few_stretches_of_one_voice_are_one_person(stretches, with_ratios):
    who = np.zeros(stretches, int)
    assert count(heard(embeddings(who), who if with_ratios else None)) == 1


@pytest.mark.parametrize(("voices", "stretches"), [(2, 1), (2, 2), (6, 2)])
def test_people_with_little_speech_stay_apart(voices, stretches):
    who = np.arange(voices).repeat(stretches)
    assert_same_people(cluster(heard(embeddings(who), who)), who)


def test_an_odd_word_needs_more_evidence_than_a_phrase_to_be_a_second_person():
    who, counts = np.array([0, 0, 1]), set()
    for ratio in np.arange(-20.0, 30, 2):
        phrase = heard(embeddings(who), who, between=ratio)
        word = replace(phrase, seconds=np.array([SECONDS, SECONDS, 0.7]))
        counts.add((count(word), count(phrase)))
    assert counts == {(2, 2), (1, 2), (1, 1)}


def test_a_cautious_answer_drops_a_brief_voice():
    who = np.r_[in_turns(2, 3), 2]
    speech = heard(embeddings(who), who, between=-30.0)
    assert (count(speech), count(replace(speech, cautious=True))) == (3, 2)


def test_the_system_is_asked_once_and_about_few_clusters():
    """Each question may read the recording again, and run a slow network on every cluster."""
    who, sizes = in_turns(3, 50), []
    speech = heard(embeddings(who), who)
    cluster(
        replace(speech, scores=lambda groups: sizes.append(len(groups)) or speech.scores(groups))
    )
    assert sizes == [3]


def test_a_cluster_without_a_ratio_goes_by_its_distance():
    who = in_turns(3, 4)
    speech = heard(embeddings(who), who)
    unscored = replace(speech, scores=lambda groups: np.full((len(groups),) * 2, np.nan))
    assert_same_people(cluster(unscored), who)


def test_a_crowd_is_not_joined_for_its_small_shares():
    who = np.arange(24).repeat(2)
    speech = heard(embeddings(who), who, between=-5.0)
    assert count(speech, crowd=0) < count(speech) == 24


def test_ever_more_fragments_do_not_count_ever_more_against_a_join():
    items = Items.of(heard(embeddings(in_turns(2, 40))), 1)
    few, many = (Clusters.of_labels(items, np.arange(240) % size) for size in (20, 120))
    assert terms(many)["crowd"].min() == terms(few)["crowd"].min() < 0


def test_overlap_shows_a_second_voice_that_never_speaks_alone():
    speech = heard(embeddings(in_turns(1, 4)))
    times, seconds = speech.times.copy(), speech.seconds.copy()
    times[5], seconds[5] = times[4] + [0.1, -0.1], 0
    links = csr_array(([-1.0, -1.0], ([4, 5], [5, 4])), (len(speech),) * 2)
    labels = cluster(replace(speech, times=times, seconds=seconds, links=links))
    assert np.flatnonzero(labels != labels[0]).tolist() == [5]


def test_a_distance_is_that_of_the_true_centres_beside_the_third_voice():
    """The centres are known, so the noise of few items must cancel."""
    centres = directions(3, 1)
    centres[1] = unit(centres[0] + centres[1])
    who = np.repeat([0, 1, 2], [4, 60, 60])
    speech = heard(unit(centres[who] + 0.9 * directions(len(who), 2)))
    clusters = Clusters.of_labels(Items.of(speech, 1), who)
    true = np.square(centres[:, None] - centres).sum(axis=2) / (1 + 0.9**2)
    trust = 90 / (90 + 3)
    usual = (trust * (true[0, 2] + true[1, 2]) + clusters.unit) / (2 * trust + 1)
    expected = true[0, 1] / np.mean([usual, clusters.unit])
    assert clusters.distances[0, 1] == pytest.approx(expected, rel=0.1)


def test_a_join_gives_the_sums_of_the_joined_items():
    who = in_turns(4, 2)
    links = csr_array(np.sign(np.cos(np.add.outer(*[np.arange(len(who))] * 2))))
    items = Items.of(heard(embeddings(who), links=links), 1)
    joined = Clusters.of_labels(items, who).joined(3, 1)
    direct = Clusters.of_labels(items, np.where(who == 3, 1, who))
    np.testing.assert_allclose(joined.distances, direct.distances, atol=1e-4)
    np.testing.assert_allclose(joined.links, direct.links)


def test_a_library_with_the_first_options_keeps_its_leaning(tmp_path, monkeypatch):
    first = {"offset": 4.0, "distance": 12.0, "ratio": 0.95, "links": 3.5, "minor": 4.0}
    stored = {"step": "linked_ward", "enabled": True, "caution": 2.5, **first}
    with monkeypatch.context() as patch:
        usual = spkframe.recipe.stored.settings_of
        patch.setattr(
            spkframe.recipe.stored,
            "settings_of",
            lambda step: stored if isinstance(step, LinkedWard) else usual(step),
        )
        settings = {"clusterer": "linked_ward"}
        Library(tmp_path / "v.h5", recipe="everyday", settings=settings).enroll("Ann", voice(0))
    opened = Library(tmp_path / "v.h5").recognizer.system.clusterer
    assert opened == LinkedWard(offset=LinkedWard.offset + 2.5)
    assert LinkedWard.migrate(vars(opened)) == vars(opened)


def test_the_options_that_libraries_hold_today_load_as_they_are():
    stored = {"enabled": True, "offset": 3.0, "distance": 12.45, "ratio": 0.28, "links": 2.65}
    stored |= {"minor": 2.55, "crowd": 6.12, "brief": 8.0, "last": 3.4, "caution": 4.0}
    stored |= {"unscored_offset": 1.27, "unscored_distance": 4.85}
    assert vars(LinkedWard(**LinkedWard.migrate(stored))).items() >= stored.items()


def test_six_alike_voices_that_each_speak_briefly_are_six():
    who = np.arange(6).repeat(2)
    speech = heard(embeddings(who, alike=0.3), who, between=0.0)
    assert count(speech, brief=0) < count(speech) == 6
