import numpy as np

from spkframe.data.intervals import longest_part, merged, overlapped, without

MOMENTS = np.arange(40) + 0.5


def cover(intervals):
    return ((intervals[:, :1] < MOMENTS) & (intervals[:, 1:] > MOMENTS)).sum(axis=0)


def runs(grid):
    return np.flatnonzero(np.diff(grid, prepend=False, append=False)).reshape(-1, 2).tolist()


def test_they_agree_with_a_grid():
    rng = np.random.default_rng(0)
    for _ in range(500):
        a, b = (
            np.cumsum(rng.integers(0, [30, 10], (rng.integers(7), 2)), axis=1).astype(float)
            for _ in range(2)
        )
        covered = cover(a) > 0
        assert merged(a).tolist() == runs(covered)
        assert overlapped(a).tolist() == runs(cover(a) > 1)
        assert without(a, b).tolist() == runs(covered & (cover(b) == 0))
        longest = max((end - start for start, end in runs(covered)), default=0)
        assert np.diff(longest_part(merged(a))) == longest
        for start, end in runs(~covered):
            covered[start:end] = start > 0 and end < len(MOMENTS) and end - start < 3
        assert merged(a, 3).tolist() == runs(covered)
