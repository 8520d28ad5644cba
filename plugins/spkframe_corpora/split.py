"""A given split: enrolments and tests that someone has already chosen."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from spkframe.plugin import Corpus, CorpusFormat, Role, Utterance
from spkframe_corpora.files import child, corpus_name
from spkframe_corpora.folders import loose_files, read_folders
from spkframe_corpora.kaldi import is_kaldi, read_kaldi
from spkframe_corpora.pairing import ANONYMOUS, paired
from spkframe_corpora.pool import Pool

ROLES: dict[str, Role] = {
    **dict.fromkeys(("enroll", "enrol", "enrollment", "enrolment"), "enroll"),
    "test": "test",
    "background": "background",
    "tune": "tune",
}
TRIAL_NAMES = ("trials", "trials.txt", "trials.csv", "trials.tsv", "trials.lst")
ReadPart = Callable[[Path, Role, list[str], bool], list[Utterance]]
"""Takes the root, a role, the problems so far, and whether speakers may be unknown."""


class GivenSplit(CorpusFormat):
    """A folder with `enroll/` and `test/`, and perhaps `background/`, `tune/` and `trials`.

    Each part is a Kaldi directory, or has a sub-folder for each speaker.
    """

    name = "split"
    priority = 70

    def recognises(self, location: str) -> bool:
        return _folder(Path(location), "enroll") is not None

    def load(self, location: str) -> Corpus:
        return read_split(location, read_part)


def read_split(location: str, read: ReadPart) -> Corpus:
    root, name = Path(location), corpus_name(location)
    problems: list[str] = []
    listing = child(root, *TRIAL_NAMES)
    enrolments = read(root, "enroll", problems, False)
    tests = read(root, "test", problems, listing is not None)
    corpus = Corpus(name, (*enrolments, *tests))
    if listing is None:
        problems += _near_misses(root, enrolments, tests)
    elif enrolments and tests:
        by_speaker = defaultdict(list)
        for each in enrolments:
            by_speaker[each.speaker].append(each)
        enrolled = Pool(root / "enroll", lambda: enrolments)
        listed = paired(
            name,
            listing,
            lambda model: by_speaker.get(model) or [enrolled.find(model)],
            Pool(root / "test", lambda: tests).find,
            problems,
        )
        corpus = listed if listed.utterances else corpus
    return with_other_speakers(corpus, root, problems, read)


def with_other_speakers(corpus: Corpus, root: Path, problems: list[str], read: ReadPart) -> Corpus:
    """The finished corpus: with `background/` and `tune/` if they are there, and its problems."""
    others = (*read(root, "background", problems, False), *read(root, "tune", problems, False))
    return replace(corpus, utterances=corpus.utterances + others, problems=tuple(problems))


def read_part(root: Path, role: Role, problems: list[str], anonymous: bool) -> list[Utterance]:
    folder = _folder(root, role)
    if folder is None:
        return []
    if is_kaldi(folder):
        utterances = read_kaldi(folder, problems, anonymous=anonymous)
    else:
        utterances = read_folders(folder)
        if not utterances:
            problems.append(f"{folder}: it has neither audio nor a wav.scp. Fill it or remove it.")
        if anonymous:
            utterances = [
                each if "/" in each.name else replace(each, speaker=ANONYMOUS)
                for each in utterances
            ]
        elif role in ("test", "tune"):
            problems += loose_files(folder, utterances)
    return [replace(each, role=role) for each in utterances]


def _folder(root: Path, role: Role) -> Path | None:
    found = child(root, *(name for name in ROLES if ROLES[name] == role))
    return found if found and found.is_dir() else None


def _near_misses(root: Path, enrolments: list[Utterance], tests: list[Utterance]) -> Iterator[str]:
    """A slip in a folder's name would silently turn a speaker's tests into an impostor's."""
    enrolled, tested = ({each.speaker for each in part} for part in (enrolments, tests))
    untested = {speaker.strip().casefold(): speaker for speaker in sorted(enrolled - tested)}
    for speaker in sorted(tested - enrolled):
        if twin := untested.get(speaker.strip().casefold()):
            yield f"{root}: '{twin}' is enrolled but '{speaker}' is tested. Spell them alike."
