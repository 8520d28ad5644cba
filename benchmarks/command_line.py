"""Times a cold `spkframe recipe vqgmm_nist --only gmm` beside scikit-learn's training and scoring.

The split's audio is first copied to FLAC. scikit-learn gets the recipe's own features for free.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
from harness import Bench, hardware, ratio_in_words
from loky import cpu_count
from lossless import lossless_copy
from process import cold_and_warm, spkframe
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from spkframe.corpora import load_corpus
from spkframe.engine.execution.store import open_cache
from spkframe.engine.execution.workers import run_workers
from spkframe.engine.pipeline.driver import Driver
from spkframe.engine.pipeline.speech import ShardedSpeech
from spkframe.recipe import load_recipe
from spkframe.runs.cutting import cut

RECIPE, SYSTEM = "vqgmm_nist", "gmm"


def scikit_learn(manifest: Path, bench: Bench) -> tuple[float, float]:
    """Seconds to train, and to score."""
    recipe = load_recipe(RECIPE, only=[SYSTEM])
    with open_cache(manifest.parent / "features") as store, run_workers() as workers:
        driver = Driver(store, workers, recipe.seed)
        ((condition, split),) = cut(recipe, load_corpus(manifest), driver).splits.items()
        system = condition.entries[0].system

        def features(speech: ShardedSpeech) -> list[np.ndarray]:
            batches = bench.map(driver.view(system, speech).extractor(store), speech.shards)
            return [frames.values for batch in batches for frames in batch.frames]

        enrolments, tests = features(split.sharded.enrolments), features(split.sharded.tests)
    size = {"n_components": system.model.components, "max_iter": system.model.iterations}
    settings = {"covariance_type": "diag", "tol": 0, "reg_covar": 1e-3, "random_state": 0, **size}
    warnings.simplefilter("ignore", ConvergenceWarning)
    training, models = bench.time(lambda: [GaussianMixture(**settings).fit(x) for x in enrolments])
    frames = np.concatenate(tests)
    scoring, _ = bench.time(lambda: [model.score_samples(frames).mean() for model in models])
    return training, scoring


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", help="a given split, such as libri-cross")
    split = parser.parse_args().split
    bench = Bench(cpu_count())
    with tempfile.TemporaryDirectory() as folder:
        manifest = lossless_copy(split, Path(folder))
        runs = [cold_and_warm(RECIPE, "--only", SYSTEM, "--corpus", manifest) for _ in range(3)]
        cold, warm = min(runs, key=lambda run: run[0].seconds)
        training, scoring = scikit_learn(manifest, bench)
    print(hardware(bench.cores))
    print(f"scikit-learn: {training:.1f} s to train and {scoring:.1f} s to score")
    ratio = ratio_in_words((training + scoring) / cold.seconds)
    print(f"Cold run: {cold.seconds:.1f} s and {cold.peak_mb:.0f} MB, {ratio}")
    print(f"Second run: {warm.seconds:.1f} s")
    print(f"spkframe --help: {min(spkframe('--help').seconds for _ in range(5)):.2f} s")


if __name__ == "__main__":
    main()
