"""Times the README's commands beside an earlier commit, and prints the ratios.

    python benchmarks/commands.py $SPEECH COMMIT [--rows WORD...]

The commit is installed into a temporary environment. In its place you may give a Python that has
another spkframe. Each time is of a whole process. The sides take turns, and each one's best counts.
The networks must be in $SPKFRAME_MODELS, since a cache that is emptied would fetch them again.
"""

import argparse
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from harness import hardware
from loky import cpu_count
from lossless import RATE, lossless_copy
from people import DOMAINS, audio_files, people
from process import Usage, spkframe

from spkframe.audio import AudioFile

ENROLLED, CLIPS, TALK_SECONDS = 20, 200, 570


@dataclass(frozen=True)
class Command:
    name: str
    line: str
    """It runs in a folder of its side's own, next to those of the audio."""
    removed: tuple[str, ...] = ()
    """Before each run."""
    needs: "Command | None" = None


GMM = "recipe vqgmm_nist --only gmm --corpus ../flac/split.csv --out run --cache cold"
ENROLL = Command("`enroll`, 20 people", "enroll voices.h5 ../people", ("voices.h5",))
INDEX = Command("`index`, 8 chats", "index archive.h5 ../chats", ("archive.h5",))
COMMANDS = (
    Command("`recipe vqgmm_nist`", "recipe vqgmm_nist --out run --cache cold", ("cold",)),
    Command("The same again", "recipe vqgmm_nist --out run --cache cold"),
    Command("Its `gmm` on libri-cross", GMM, ("cold",)),
    Command("The same on one core", f"{GMM} --jobs 1", ("cold",)),
    Command("The first `match`", "match ../clips/0.wav ../clips/1.wav", ("cache",)),
    Command("A later `match`", "match ../clips/0.wav ../clips/1.wav"),
    ENROLL,
    Command("`identify`, one clip", "identify voices.h5 ../clips/0.wav", needs=ENROLL),
    Command("`identify`, 200 clips", "identify voices.h5 ../clips", needs=ENROLL),
    Command("`explain`", "explain voices.h5 ../clips/0.wav --out why.png", ("why.png",), ENROLL),
    Command("`embed`, 200 clips", "embed ../clips --out clips.npz", ("clips.npz",)),
    Command("`group`, 200 clips", "group ../clips"),
    Command("`diarize`, calls and a meeting", "diarize ../talk.flac"),
    Command("`diarize`, chats of 13 people", "diarize ../malay.flac"),
    INDEX,
    Command("`find`", "find archive.h5 ../clips/0.wav", needs=INDEX),
)


def write_audio(speech: Path, folder: Path) -> None:
    """Readers to enrol, their 3 s tests, the real chats, and each kind of real talk joined."""
    readers = [person for person in people(speech, DOMAINS[0]) if len(person.enrolment)]
    for person in readers[:ENROLLED]:
        (folder / "people" / person.name).mkdir(parents=True)
        soundfile.write(folder / "people" / person.name / "speech.wav", person.enrolment, RATE)
    (folder / "clips").mkdir()
    for number, test in enumerate([test for person in readers for test in person.tests][:CLIPS]):
        soundfile.write(folder / "clips" / f"{number}.wav", test, RATE)
    shutil.copytree(speech / "malay", folder / "chats", ignore=shutil.ignore_patterns("*.rttm"))
    for name in ("talk", "malay"):
        files = map(AudioFile, audio_files(speech / name))
        talk = np.concatenate([next(file.read([(0, file.info.seconds)], RATE)) for file in files])
        soundfile.write(folder / f"{name}.flac", talk[: TALK_SECONDS * RATE].clip(-1, 1), RATE)
    (folder / "flac").mkdir()
    lossless_copy(str(speech / "libri-cross"), folder / "flac")


def installed(commit: str, folder: Path) -> str:
    """The Python of a new environment that has this commit."""
    python, source = folder / "environment/bin/python", folder / "source.tar"
    subprocess.run(
        ["git", "archive", "-o", source, commit], cwd=Path(__file__).parents[1], check=True
    )
    subprocess.run([sys.executable, "-m", "venv", folder / "environment"], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", source], check=True)
    return str(python)


def timed(command: Command, python: str, folder: Path) -> Usage | None:
    """None if that version cannot run it."""
    folder.mkdir(exist_ok=True)
    os.environ["SPKFRAME_CACHE"] = str(folder / "cache")
    if command.needs and not (folder / command.needs.removed[0]).exists():
        timed(command.needs, python, folder)
    for path in (folder / name for name in command.removed):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    try:
        with chdir(folder):
            return spkframe(*command.line.split(), python=python)
    except subprocess.CalledProcessError:
        return None


def print_rows(commands: list[Command], other: str, folder: Path, repeats: int) -> None:
    print("| Command | Time, s | Memory, MB | The other's, s | MB | Times as fast |")
    print("| --- " * 6 + "|")
    sides = {"ours": sys.executable, "theirs": other}
    for command in commands:
        turns = [
            [timed(command, python, folder / side) for side, python in sides.items()]
            for _ in range(repeats)
        ]
        ours, theirs = (min(filter(None, side), default=None) for side in zip(*turns, strict=True))
        cells = [f"{u.seconds:.2f} | {u.peak_mb:.0f}" if u else "fails |" for u in (ours, theirs)]
        ratio = f"{theirs.seconds / ours.seconds:.2f}" if ours and theirs else ""
        print(f"| {command.name} | {' | '.join(cells)} | {ratio} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("speech", type=Path)
    parser.add_argument("commit", help="Or the path of a Python")
    parser.add_argument("--rows", nargs="+", default=[""], help="Words in the command lines")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    commands = [each for each in COMMANDS if any(word in each.line for word in options.rows)]
    print(hardware(cpu_count()), end="\n\n")
    with TemporaryDirectory() as temporary:
        folder, given = Path(temporary), Path(options.commit)
        other = str(given.absolute()) if given.is_file() else installed(options.commit, folder)
        write_audio(options.speech, folder)
        print_rows(commands, other, folder, options.repeats)


if __name__ == "__main__":
    main()
