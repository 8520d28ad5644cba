"""The default clusterer, on made-up embeddings."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from spkframe.numerics import unit
from spkframe.plugin import EmbeddedSpeech
from spkframe_diarization.linked_ward import LinkedWard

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
    """Even if the system is sure that it is neither of them."""
    who = np.r_[in_turns(2, 10), [2] * 6]
    vectors = embeddings(who)
    assert count(heard(vectors, who)) == 3
    vectors[who == 2] = unit(unit(directions(2, 1).sum(axis=0)) + 0.9 * directions(6, 3))
    labels = cluster(heard(vectors, who))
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


def test_caution_joins_more_and_only_where_it_is_asked_for():
    cases = close_cases(in_turns(2, 8), cautious=True)
    assert_joins_more_with("caution", cases)
    for speech in cases[::3]:
        assert count(replace(speech, cautious=False)) == count(speech, caution=0)


def test_the_count_is_doubtful_only_near_the_boundary():
    step, cases = LinkedWard(), close_cases(in_turns(2, 8))
    answers = [(count(case), step.next_best_count(case, cluster(case))) for case in cases]
    assert list(dict.fromkeys(answers)) == [(2, None), (2, 1), (1, 2), (1, None)]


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


def test_one_odd_word_is_no_second_person_but_a_phrase_is():
    who = np.array([0, 0, 1])
    phrase = heard(embeddings(who), who, between=-8.0)
    word = replace(phrase, seconds=np.array([SECONDS, SECONDS, 0.7]))
    assert (count(word), count(phrase)) == (1, 2)


def test_voices_in_a_row_are_not_joined_against_the_systems_ratio():
    who = np.repeat([0, 1], 8)
    vectors = embeddings(who, alike=0.62)
    counts = [count(heard(vectors, who, between=ratio, cautious=True)) for ratio in (-1.0, -3.0)]
    assert counts == [1, 2]


def test_a_ratio_that_is_only_predicted_keeps_no_sessions_apart():
    vectors = embeddings(np.repeat([0, 1], 3), alike=0.68)
    assert (count(heard(vectors)), count(heard(vectors, cautious=True))) == (2, 1)
