"""Time and peak memory of cold runs, at the usual size and at ten times it.

The audio is coloured noise, as only its amount matters. The largest case needs 6 GB of disk.
"""

import argparse
import tempfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile
from harness import hardware
from loky import cpu_count
from process import spkframe

RATE = 16_000
RECIPE = """
[systems.gmm]
frontend = ["mfcc", "speech"]
model = "gmm"

[systems.mgm]
frontend = ["filterbank"]
model = "mgm"
"""


def write_noise(path: Path, speaker: int, seconds: float, rng: np.random.Generator) -> None:
    """Up to a minute of noise in the speaker's colour, repeated to the length."""
    colour = np.random.default_rng(speaker).normal(0, 0.03, 6).astype(np.float32)
    noise = rng.standard_normal(round(min(seconds, 60) * RATE), np.float32)
    samples = (np.convolve(noise, colour, "same") * 32767).astype(np.int16)
    soundfile.write(path, np.resize(samples, round(seconds * RATE)), RATE)


@dataclass(frozen=True)
class Matrix:
    """Every model meets every test."""

    system: str
    speakers: int
    enrol_seconds: int
    tests: int
    test_seconds: int

    def write(self, folder: Path) -> tuple[Path, int, float, int]:
        """The corpus, and its models, hours and trials."""
        rng, lines = np.random.default_rng(0), ["path,speaker,role,start,end"]
        for speaker in range(self.speakers):
            count = len(range(speaker, self.tests, self.speakers))
            ends = self.enrol_seconds + self.test_seconds * np.arange(count + 1)
            write_noise(folder / f"{speaker}.wav", speaker, ends[-1], rng)
            lines.append(f"{speaker}.wav,{speaker},enroll,0,{ends[0]}")
            lines += [
                f"{speaker}.wav,{speaker},test,{start},{end}" for start, end in pairwise(ends)
            ]
        (folder / "split.csv").write_text("\n".join(lines))
        seconds = self.speakers * self.enrol_seconds + self.tests * self.test_seconds
        return folder / "split.csv", self.speakers, seconds / 3600, self.speakers * self.tests


@dataclass(frozen=True)
class Pairs:
    """A list in the style of VoxCeleb: a model for each utterance, and a few trials for each."""

    system: str
    trials: int
    utterances: int = 5_000
    speakers: int = 40
    seconds: int = 4

    def write(self, folder: Path) -> tuple[Path, int, float, int]:
        rng = np.random.default_rng(0)
        names = [f"id{number % self.speakers}/a/{number}.wav" for number in range(self.utterances)]
        for number, name in enumerate(names):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_noise(folder / name, number % self.speakers, self.seconds, rng)
        lines = []
        for trial in range(self.trials):
            turn, model = divmod(trial, self.utterances)
            is_target = turn % 2
            test = (model + (turn // 2 + 1) * self.speakers + 1 - is_target) % self.utterances
            lines.append(f"{is_target} {names[model]} {names[test]}")
        (folder / "trials").write_text("\n".join(lines))
        hours = self.utterances * self.seconds / 3600
        return folder / "trials", self.utterances, hours, self.trials


CASES = {
    "hours": [Matrix("gmm", 60, 120, 1_600, 3), Matrix("gmm", 60, 1_200, 1_600, 30)],
    "speakers": [Matrix("mgm", 630, 6, 2_925, 3), Matrix("mgm", 6_300, 6, 2_925, 3)],
    "tests": [Matrix("mgm", 630, 6, 29_250, 3)],
    "sparse": [Pairs("mgm", 40_000), Pairs("mgm", 400_000)],
    "long": [Matrix("gmm", 2, 120, 2, 1_080), Matrix("gmm", 2, 120, 2, 10_800)],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=CASES, help="a case; repeatable")
    chosen = parser.parse_args().only or CASES
    print(hardware(cpu_count()), end="\n\n")
    print("| Case | System | Models | Hours | Trials | Time, s | Peak memory, MB |")
    print("| --- " * 7 + "|", flush=True)
    for name in chosen:
        for case in CASES[name]:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                corpus, models, hours, trials = case.write(folder)
                (folder / "scale.toml").write_text(RECIPE)
                places = ("--corpus", corpus, "--cache", folder / "cache", "--out", folder / "run")
                usage = spkframe("recipe", folder / "scale.toml", "--only", case.system, *places)
            cells = (
                f"{models:,} | {hours:.1f} | {trials:,} | {usage.seconds:.1f} | {usage.peak_mb:.0f}"
            )
            print(f"| {name} | `{case.system}` | {cells} |", flush=True)


if __name__ == "__main__":
    main()
