"""How well an archive links people across spliced interviews, and how quickly `find` answers.

python benchmarks/archive.py $SPEECH [--scale 10] [--given-turns] [--calls] [--one-at-a-time]
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from itertools import combinations, cycle, islice, product
from pathlib import Path

import numpy as np
import soundfile
from sklearn.metrics import adjusted_rand_score
from spliced import CORPORA, RATE, on_a_line, readers, sentences, sessions, with_noise

from spkframe import Archive, Diarization
from spkframe.audio import AudioFile
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.recording import PackedTurns
from spkframe.data.arrays import Floats, Rng
from spkframe.data.recording import Turn

INTERVIEWS, PEOPLE = 12, 10
"""At scale 1. A corpus may have too few people for a larger scale."""
MOST_SECONDS = {"LibriSpeech": 60, "speechocean762": 12, "AN4": 4}
"""Of one appearance, so that a person's speech lasts for two or more."""
TURN_SECONDS = 5


def appearances(reader: Path, count: int, seconds: float) -> list[Floats]:
    """From the reader's sessions in turn. No sentence is used twice, so there may be fewer."""
    sources = [sentences(session) for session in sessions(reader)]
    made = []
    for source in islice(cycle(sources), count):
        samples = np.empty(0, np.float32)
        for sentence in source:
            samples = np.append(samples, sentence)
            if len(samples) >= seconds * RATE:
                break
        if len(samples) >= seconds * RATE / 2:
            made.append(samples[: round(seconds * RATE)])
    return made


def interviews(
    people: list[Path], count: int, seconds: float, calls: bool, folder: Path, rng: Rng
) -> list[Diarization]:
    """Of two people each, with the true turns. With `calls`, every other one is narrow-band."""
    waiting = [
        (reader.name, samples)
        for reader, times in Counter(islice(cycle(people), 2 * count)).items()
        for samples in appearances(reader, times, seconds)
    ]
    waiting = [waiting[index] for index in rng.permutation(len(waiting))]
    pieces = max(1, round(seconds / TURN_SECONDS))
    made: list[Diarization] = []
    while others := [n for n, (name, _) in enumerate(waiting) if name != waiting[-1][0]]:
        pair = [waiting.pop(), waiting.pop(others[0])]
        parts, turns, now = [], [], 0.0
        for number, (name, samples) in product(range(pieces), pair):
            piece = np.array_split(samples, pieces)[number]
            turns.append(Turn(now, now + len(piece) / RATE, name))
            parts += [piece, np.zeros(RATE // 2)]
            now = turns[-1].end + 0.5
        mix = with_noise(np.concatenate(parts), 35, rng)
        if calls and len(made) % 2:
            mix = on_a_line(mix, rng)
        file = folder / f"{len(made)}.wav"
        soundfile.write(file, mix / max(1, np.abs(mix).max()), RATE)
        made.append(Diarization(AudioFile(file), turns))
    return made


def anonymous(truth: Diarization) -> Diarization:
    labels = {name: f"speaker {number}" for number, name in enumerate(truth.speakers, 1)}
    return replace(truth, turns=[replace(turn, speaker=labels[turn.speaker]) for turn in truth])


def main_label(name: str, truth: Diarization, indexed: Diarization) -> str:
    """The label that covers most of this person's time."""
    shared = Counter({f"unheard in {truth.recording}": 0.0})
    for true, turn in product(truth, indexed):
        if true.speaker == name:
            shared[turn.speaker] += max(0, min(true.end, turn.end) - max(true.start, turn.start))
    return shared.most_common(1)[0][0]


def figures(truths: list[Diarization], archive: Archive) -> list[object]:
    """Interviews, people, labels, Rand index, wrong links of all made, and missed of all true.

    Last are the pairs of labels that are one person, among those that are offered as duplicates.
    """
    indexed = archive.diarizations()
    voices = [
        (name, main_label(name, truth, diarization))
        for truth, diarization in zip(truths, indexed, strict=True)
        for name in truth.speakers
    ]
    names, labels = zip(*voices, strict=True)
    pairs = Counter((a[0] == b[0], a[1] == b[1]) for a, b in combinations(voices, 2))
    right, wrong, missed = pairs[True, True], pairs[False, True], pairs[True, False]
    people = {label: name for name, label in voices}
    split = sum(a == b for a, b in combinations(people.values(), 2))
    are_one = [
        pair.first in people and people[pair.first] == people.get(pair.second)
        for pair in archive.duplicates()
    ]
    return [
        len(truths),
        len(set(names)),
        len({name for diarization in indexed for name in diarization.speakers}),
        f"{adjusted_rand_score(names, labels):.2f}",
        f"{wrong} of {right + wrong}",
        f"{missed} of {right + missed}",
        f"{sum(are_one)} of {split}, among {len(are_one)}",
        sum(are_one[:10]),
    ]


def large_archive(source: Path, recordings: int = 1000) -> Archive:
    """Copies of an archive's recordings, with 100 turns or more each, and a guest of their own."""
    small = Archive(source).store.read()
    contents = ArchiveContents(small.system)
    for number, recording in zip(range(recordings), cycle(small.recordings.values())):
        key, turns = str(number), list(recording.turns)
        host, *guests = recording.people
        labels = {host: small.roster.label_of(host)}
        labels |= {guest: f"{small.roster.label_of(guest)} of {number}" for guest in guests}
        ids = contents.roster.ids_of(labels.values())
        turns = [replace(turn, speaker=ids[labels[turn.speaker]]) for turn in turns]
        contents.recordings[key] = replace(
            recording,
            key=key,
            turns=PackedTurns.of(turns * math.ceil(100 / len(turns))),
            voices={
                ids[labels[person]]: replace(voiceprint, digests=(key,))
                for person, voiceprint in recording.voices.items()
            },
        )
    large = Archive(source.with_name("large.h5"))
    large.store.write(contents)
    return large


def time_find(source: Path, truth: Diarization) -> None:
    """The whole command."""
    large = large_archive(source)
    path, contents = large.path, large.store.read()
    clip = source.with_name("clip.wav")
    soundfile.write(clip, next(truth.recording.read([(truth[0].start, truth[0].end)], RATE)), RATE)
    for kind, query in (("clip", clip), ("name", next(iter(contents.voiceprints())))):
        command = [sys.executable, "-m", "spkframe", "find", str(path), str(query)]
        start, used = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run(command, check=True, capture_output=True)
        seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - used
        count = len(contents.recordings)
        print(f"find by {kind} in {count:,} recordings: {seconds:.2f} s, {cpu:.2f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--scale", type=int, default=1, help="times 12 interviews of 10 people")
    parser.add_argument("--seconds", type=float, default=15, help="of each person in an interview")
    parser.add_argument("--given-turns", action="store_true", help="link without diarizing")
    parser.add_argument("--calls", action="store_true", help="every other one is narrow-band")
    parser.add_argument("--one-at-a-time", action="store_true", help="a call for each recording")
    parser.add_argument("--corpus", choices=CORPORA, action="append")
    parser.add_argument("--keep", type=Path, help="a new folder for the audio and the archives")
    options = parser.parse_args()
    print(
        "| Corpus | Interviews | People | Labels | Rand index | Wrong links | Missed links "
        "| Duplicates offered | Right in the first ten |"
    )
    print("| --- " * 9 + "|")
    with tempfile.TemporaryDirectory() as temporary:
        for corpus in options.corpus or CORPORA:
            folder = Path(options.keep or temporary) / corpus
            folder.mkdir(parents=True)
            everyone, rng = readers(options.speech, corpus), np.random.default_rng(0)
            if corpus == "LibriSpeech":
                everyone = [reader for reader in everyone if len(sessions(reader)) > 1]
            people = [everyone[n] for n in rng.permutation(len(everyone))[: PEOPLE * options.scale]]
            seconds, count = min(options.seconds, MOST_SECONDS[corpus]), INTERVIEWS * options.scale
            truths = interviews(people, count, seconds, options.calls, folder, rng)
            archive = Archive(folder / "archive.h5")
            for added in [[truth] for truth in truths] if options.one_at_a_time else [truths]:
                if options.given_turns:
                    archive.add(map(anonymous, added))
                else:
                    archive.add(truth.recording.path for truth in added)
            cells = [corpus, *figures(truths, archive)]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
        time_find(archive.path, truths[0])


if __name__ == "__main__":
    main()
