"""Small corpora on disk, small recipes, and the command line as a real process."""

import subprocess
import sys

import numpy as np
import soundfile

from spkframe.testing.fixtures import RATE, ToyVoice

RECIPE = """
[protocol]
name = "nist96"
train_seconds = 3
test_seconds = 1

[defaults]
frontend = ["mfcc", "speech"]
model = "gmm"
gmm = { components = 2, iterations = 2 }

[systems.plain]

[systems.normalised]
normalizers = ["top_n"]
"""


def write_voice(path, speaker, session, seconds):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, ToyVoice(speaker, session, seconds).samples * 0.3, RATE)
    return path


def write_split(root, speakers=4, background=6):
    for who in range(speakers):
        for take in range(2):
            write_voice(root / f"enroll/s{who}/{take}.wav", who, take, 2.0)
            write_voice(root / f"test/s{who}/t{take}.wav", who, 5 + take, 1.0)
    for who in range(100, 100 + background):
        for session in range(2):
            write_voice(root / f"background/b{who}/{session}/0.wav", who, session, 2.0)
    return root


def write_recipe(folder, text=RECIPE, name="recipe.toml"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def scores_of(report):
    return {(r.condition, r.system): r.scores for r in report.experiment.results}


def assert_same_scores(first, second):
    first, second = scores_of(first), scores_of(second)
    assert first.keys() == second.keys()
    for key in first:
        np.testing.assert_array_equal(first[key], second[key], err_msg=str(key))


def command(*arguments):
    return [sys.executable, "-m", "spkframe", *map(str, arguments)]


def cli(*arguments, **options):
    return subprocess.run(
        command(*arguments), capture_output=True, encoding="utf-8", timeout=300, **options
    )
