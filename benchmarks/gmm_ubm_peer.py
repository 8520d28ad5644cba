"""The bob.learn.em side of `gmm_ubm.py`, which runs it in another environment.

It trains on Dask arrays, which is how it uses several cores, and scores in its fast, linear way.
Its k-means and its EM get 10 rounds each, where its defaults would allow 20 and 200.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

COMPONENTS, ROUNDS, CHUNK_FRAMES = 256, 10, 10_000


def main(folder: Path, cores: int) -> None:
    import dask.array
    from bob.learn.em import GMMMachine, KMeansMachine, linear_scoring

    frames = np.load(folder / "frames.npz")
    background = dask.array.from_array(frames["background"], chunks=(CHUNK_FRAMES, -1))
    enrolments, tests = (np.split(frames[r], frames[f"{r}_ends"][:-1]) for r in ("enroll", "test"))
    # Its own random start can leave a cell empty, which makes every score NaN.
    first_means = np.random.default_rng(0).choice(frames["background"], COMPONENTS, replace=False)

    def adapt(values: np.ndarray) -> GMMMachine:
        return GMMMachine(COMPONENTS, "map", ubm, max_fitting_steps=1).fit(values)

    started = time.perf_counter()
    with dask.config.set(scheduler="threads", num_workers=cores), threadpool_limits(1):
        kmeans = KMeansMachine(COMPONENTS, init_method=first_means, max_iter=ROUNDS)
        ubm = GMMMachine(
            COMPONENTS,
            max_fitting_steps=ROUNDS,
            k_means_trainer=kmeans,
            update_variances=True,
            update_weights=True,
            mean_var_update_threshold=1e-4,
        ).fit(background)
        with ThreadPoolExecutor(cores) as pool:
            speakers = list(pool.map(adapt, enrolments))
            statistics = list(pool.map(ubm.acc_stats, tests))
        scores = linear_scoring(speakers, ubm, statistics, frame_length_normalization=True)
    np.savez(folder / "result.npz", seconds=time.perf_counter() - started, scores=scores)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="It holds frames.npz, and gets result.npz")
    parser.add_argument("cores", type=int)
    main(**vars(parser.parse_args()))
