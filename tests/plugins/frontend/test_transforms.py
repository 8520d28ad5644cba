from dataclasses import replace

import numpy as np
from scipy.signal import savgol_filter

from made_up_frames import frames_of
from spkframe_frontend import Cmn, Deltas, Speech, Stack

VALUES = np.random.default_rng(0).normal(size=(30, 3))


def slope(values):
    return savgol_filter(values, 5, 1, deriv=1, axis=0, mode="nearest")


def test_deltas_are_regression_slopes():
    frames = Deltas(order=2).apply(frames_of(VALUES), None)
    expected = np.hstack([VALUES, slope(VALUES), slope(slope(VALUES))])
    np.testing.assert_allclose(frames.values, expected, atol=1e-6)
    assert len(frames.channels) == 9
    assert not Deltas().apply(frames_of(VALUES[:1]), None).values[:, 3:].any()


def test_deltas_do_not_reach_across_dropped_frames():
    frames = Deltas().apply(frames_of(VALUES)[np.r_[:10, 11:30]], None)
    expected = np.vstack([slope(VALUES[:10]), slope(VALUES[11:])])
    np.testing.assert_allclose(frames.values[:, 3:], expected, atol=1e-6)


def test_cmn_removes_the_mean_and_perhaps_the_variance():
    frames, centred = frames_of(1000 + VALUES), VALUES - VALUES.mean(axis=0)
    np.testing.assert_allclose(Cmn().apply(frames, None).values, centred, atol=2e-4)
    scaled = Cmn(variance=True).apply(frames, None).values
    np.testing.assert_allclose(scaled, centred / VALUES.std(axis=0), atol=2e-4)
    assert not Cmn(variance=True).apply(frames[:1], None).values.any()


def test_stacked_frames_follow_one_another():
    frames = frames_of(VALUES, phones=np.arange(30))
    stacked = Stack(frames=4).apply(frames, None)
    expected = [VALUES[at : at + 4].ravel() for at in range(27)]
    np.testing.assert_allclose(stacked.values, expected, atol=1e-6)
    np.testing.assert_allclose(stacked.times[1], [0.01, 0.07])
    np.testing.assert_array_equal(stacked.channels.edges[3:6], frames.channels.edges)
    assert (stacked.phones[0], stacked.channels.kind) == (2, "stacked")
    assert Stack(frames=4).apply(frames[:2], None).values.shape == (0, 12)


def test_stacking_may_stop_at_gaps():
    frames = frames_of(VALUES)[np.r_[:10, 15:30]]
    assert len(Stack(frames=4).apply(frames, None)) == 22
    assert len(Stack(frames=4, across_gaps=False).apply(frames, None)) == 7 + 12


def test_speech_is_near_the_loudest_frame_and_never_digital_silence():
    frames = replace(frames_of(VALUES[:4]), energy=np.array([-50, -79, -81, -300.0]))
    assert Speech().keep(frames, None).tolist() == [True, True, False, False]
    assert not len(Speech().apply(frames[3:], None))
