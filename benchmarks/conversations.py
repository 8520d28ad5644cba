"""How well, and how fast, `diarize` and `group` tell voices apart.

    python benchmarks/conversations.py $SPEECH
    python benchmarks/conversations.py $SPEECH --speed --senko PYTHON

The conversations are spliced from the readers of three corpora, and the meetings are real. The
error rate counts overlaps, and leaves out 0.25 s on each side of each true boundary. `--speed`
times whole processes instead. PYTHON is that of an environment in which senko is installed.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import soundfile
from spliced import CORPORA, KINDS, RATE, conversation, readers, sentences, sessions

import spkframe
from spkframe.data.arrays import Floats
from spkframe.data.recording import Turn
from spkframe.lists import read_rttm
from spkframe.metrics import DiarizationError, diarization_error

SYSTEMS = {"CAM++": "everyday_campplus", "Built-in": "everyday"}
COLLAR = 0.25
SEED = 1
"""Settings were chosen on conversations from other seeds, with the same readers."""
SENKO = """
import json, sys, time, senko
diarizer = senko.Diarizer(device="cpu", warmup=False, quiet=True)
diarizer.diarize(sys.argv[1])
start = time.perf_counter()
diarizer.diarize(sys.argv[2])
print(json.dumps(time.perf_counter() - start))
"""
SHERPA = """
import json, os, sys, time, sherpa_onnx as s, soundfile, spkframe
cores, here = len(os.sched_getaffinity(0)), spkframe.fetch_network
segmentation = s.OfflineSpeakerSegmentationModelConfig(
    s.OfflineSpeakerSegmentationPyannoteModelConfig(sys.argv[3]), num_threads=cores
)
embedding = s.SpeakerEmbeddingExtractorConfig(str(here("campplus")), cores)
config = s.OfflineSpeakerDiarizationConfig(segmentation, embedding, s.FastClusteringConfig())
diarizer = s.OfflineSpeakerDiarization(config)
start = time.perf_counter()
diarizer.process(soundfile.read(sys.argv[2], dtype="float32")[0])
print(json.dumps(time.perf_counter() - start))
"""
SHERPA_METADATA = {
    "window_size": 160_000,
    "sample_rate": 16_000,
    "receptive_field_size": 991,
    "receptive_field_shift": 270,
    "num_speakers": 3,
    "powerset_max_classes": 2,
    "num_classes": 7,
}
OURS = """
import json, sys, time, spkframe
recognizer = spkframe.Recognizer()
spkframe.diarize(sys.argv[1], recognizer=recognizer)
start = time.perf_counter()
spkframe.diarize(sys.argv[2], recognizer=recognizer)
print(json.dumps(time.perf_counter() - start))
"""

Case = tuple[spkframe.AudioArray | Path, list[Turn]]


def cases(speech: Path, count: int) -> Iterator[tuple[str, list[Case]]]:
    for row, (name, kind) in enumerate(KINDS.items()):
        made = [
            conversation(readers(speech, corpus), kind, np.random.default_rng([SEED, row, at, n]))
            for at, corpus in enumerate(CORPORA)
            for n in range(count)
        ]
        yield name, [(spkframe.AudioArray(samples, RATE), turns) for samples, turns in made]
    meetings = sorted((speech / "ami").glob("*.flac"))
    yield "Real meetings", [(f, read_rttm(f.with_suffix(".rttm"))[f.stem]) for f in meetings]


def accuracy(speech: Path, systems: Sequence[str], count: int, jobs: int | None) -> None:
    recognizers = [spkframe.Recognizer(SYSTEMS[name]) for name in systems]
    _header("Recording", *(f"{n}: {c}" for n in systems for c in ("error", "counted rightly")))
    for name, made in cases(speech, count):
        cells = []
        for recognizer in recognizers:
            total, right = DiarizationError(), 0
            for audio, turns in made:
                diarization = spkframe.diarize(audio, recognizer=recognizer, jobs=jobs)
                total += diarization_error(diarization.turns, turns, COLLAR)
                right += len(diarization.speakers) == len({turn.speaker for turn in turns})
            cells += [f"{total.rate:.1%}", f"{right} of {len(made)}"]
        _row(name, *cells)
    print()
    _header("Clips", *(f"{n}: {c}" for n in systems for c in ("Rand index", "groups")))
    for corpus in CORPORA:
        clips, owners = zip(*_clips(speech, corpus), strict=True)
        cells = []
        for recognizer in recognizers:
            groups = [
                clip.group for clip in spkframe.group(clips, recognizer=recognizer, jobs=jobs)
            ]
            cells += [f"{adjusted_rand(owners, groups):.2f}", str(len(set(groups) - {None}))]
        _row(f"{corpus}, {len(clips)} clips of {len(set(owners))} people", *cells)


def _clips(speech: Path, corpus: str) -> Iterator[tuple[tuple[Floats, int], str]]:
    """Five clips of up to 3 s from each of 30 readers, from different chapters if they have any."""
    people = readers(speech, corpus)
    people = [reader for reader in people if len(sessions(reader)) > 1] or people
    for index in np.random.default_rng(SEED).choice(len(people), 30, replace=False):
        in_turn = chain.from_iterable(zip_longest(*map(sentences, sessions(people[index]))))
        for samples in islice((samples for samples in in_turn if samples is not None), 5):
            yield (samples[: 3 * RATE], RATE), people[index].name


def adjusted_rand(first: Sequence[object], second: Sequence[object]) -> float:
    """Agreement on which pairs belong together: 0 by chance, and 1 at best."""
    upper = np.triu_indices(len(first), 1)
    one, other = (np.equal.outer(np.array(x), np.array(x))[upper] for x in (first, second))
    chance = one.mean() * other.mean()
    return float(((one & other).mean() - chance) / ((one.mean() + other.mean()) / 2 - chance))


def speed(speech: Path, senko: str | None, sherpa: bool, minutes: Sequence[int]) -> None:
    """Each program first hears 90 s, so that loading and compiling are left out of its time."""
    people, rng = readers(speech, "LibriSpeech"), np.random.default_rng(SEED)
    quick, panel = (
        conversation(people, KINDS[n], rng)[0] for n in ("Quick turns", "Panel of seven")
    )
    _header("Minutes", "Program", "Seconds", "Times real time", "Memory, MB")
    with TemporaryDirectory() as folder:
        first, timed = Path(folder, "first.wav"), Path(folder, "timed.wav")
        soundfile.write(first, quick, RATE)
        network = _with_metadata(Path(folder, "segmentation.onnx"))
        for length in minutes:
            with soundfile.SoundFile(timed, "w", RATE, 1) as file:
                while left := length * 60 * RATE - file.frames:
                    file.write(panel[:left])
            programs = {"spkframe": (sys.executable, OURS), "senko": (senko, SENKO)}
            programs["sherpa-onnx"] = (sys.executable if sherpa else None, SHERPA)
            for name, (python, script) in programs.items():
                if python and (name == "spkframe" or length == minutes[0]):
                    seconds, megabytes = _timed([python, "-c", script, first, timed, network])
                    pace = length * 60 / seconds
                    _row(str(length), name, f"{seconds:.1f}", f"{pace:.0f}", f"{megabytes:.0f}")


def _with_metadata(file: Path) -> Path:
    """A copy of the segmentation network that says what sherpa-onnx asks of it."""
    model = onnx.load(spkframe.fetch_network("pyannote_segmentation"))
    onnx.helper.set_model_props(model, {name: str(n) for name, n in SHERPA_METADATA.items()})
    onnx.save(model, file)
    return file


def _timed(command: list[str | Path]) -> tuple[float, float]:
    """The seconds that the process reports, and its peak memory in MB."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        lines = process.stdout.read().splitlines()
        _, status, usage = os.wait4(process.pid, 0)
    if code := os.waitstatus_to_exitcode(status):
        raise SystemExit(f"{command[0]} ended with the code {code}. Below 0, that is a signal.")
    unit = 1 if sys.platform == "darwin" else 1024
    return json.loads(lines[-1]), usage.ru_maxrss * unit / 1e6


def _header(*cells: str) -> None:
    _row(*cells)
    _row(*["---"] * len(cells))


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--each", type=int, default=1, help="Conversations of a kind and corpus")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--senko", metavar="PYTHON")
    parser.add_argument("--sherpa", action="store_true", help="It needs sherpa-onnx")
    parser.add_argument("--minutes", type=int, nargs="+", default=[18, 180])
    options = parser.parse_args()
    if options.speed:
        speed(options.speech, options.senko, options.sherpa, options.minutes)
    else:
        accuracy(options.speech, options.systems, options.each, options.jobs)


if __name__ == "__main__":
    main()
