"""Given splits: enrolments and tests that folders or a trial list have already chosen."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from os.path import isfile
from pathlib import Path, PurePath

import numpy as np

from spkframe.audio import AudioFile, is_audio
from spkframe.lists import composed, read_key, segment_and_side
from spkframe.plugin import Corpus, CorpusFormat, Role, SpkframeError, Trials, Utterance
from spkframe_corpora.files import UNKNOWN_SPEAKER, child, corpus_name, regular_file, split_fragment
from spkframe_corpora.folders import loose_files, read_folders
from spkframe_corpora.kaldi import is_kaldi, read_kaldi

ROLES: dict[str, Role] = {
    **dict.fromkeys(("enroll", "enrol", "enrollment", "enrolment"), "enroll"),
    "test": "test",
    "background": "background",
    "tune": "tune",
}
TRIAL_NAMES = ("trials", "trials.txt", "trials.csv", "trials.tsv", "trials.lst")
ReadPart = Callable[[Path, Role, list[str], bool], list[Utterance]]
"""Takes the root, a role, the problems so far, and whether speakers may be unknown."""


FindModel = Callable[[str], Sequence[Utterance]]
FindTest = Callable[[str], Utterance]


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
        problems += _misspelt_folders(root, enrolments, tests)
    elif enrolments and tests:
        by_speaker = defaultdict(list)
        for each in enrolments:
            by_speaker[each.speaker].append(each)
        enrolled = UtteranceIndex(root / "enroll", lambda: enrolments)
        listed = corpus_of_trials(
            name,
            listing,
            lambda model: by_speaker.get(model) or [enrolled.find(model)],
            UtteranceIndex(root / "test", lambda: tests).find,
            problems,
        )
        corpus = listed if listed.utterances else corpus
    return with_background_and_tuning(corpus, root, problems, read)


def with_background_and_tuning(
    corpus: Corpus, root: Path, problems: list[str], read: ReadPart
) -> Corpus:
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
                each if "/" in each.name else replace(each, speaker=UNKNOWN_SPEAKER)
                for each in utterances
            ]
        elif role in ("test", "tune"):
            problems += loose_files(folder, utterances)
    return [replace(each, role=role) for each in utterances]


def _folder(root: Path, role: Role) -> Path | None:
    found = child(root, *(name for name in ROLES if ROLES[name] == role))
    return found if found and found.is_dir() else None


def _misspelt_folders(
    root: Path, enrolments: list[Utterance], tests: list[Utterance]
) -> Iterator[str]:
    """A slip in a folder's name would silently turn a speaker's tests into an impostor's."""
    enrolled, tested = ({each.speaker for each in part} for part in (enrolments, tests))
    untested = {speaker.strip().casefold(): speaker for speaker in sorted(enrolled - tested)}
    for speaker in sorted(tested - enrolled):
        if other := untested.get(speaker.strip().casefold()):
            yield f"{root}: '{other}' is enrolled but '{speaker}' is tested. Spell them alike."


class TrialList(CorpusFormat):
    """A list of pairs of files, as VoxCeleb's, or a folder with one named `trials`.

    The audio is in or below the list's folder, or in a `wav.scp` beside it.
    """

    name = "trial_list"
    priority = 40

    def recognises(self, location: str) -> bool:
        path, _ = split_fragment(location)
        listing = child(path, *TRIAL_NAMES) or path
        return listing.is_file() and not is_audio(listing)

    def load(self, location: str) -> Corpus:
        path, condition = split_fragment(location)
        listing = child(path, *TRIAL_NAMES) or path
        problems: list[str] = []
        available = index_of_folder(listing.parent, problems)

        def find(name: str) -> Utterance:
            found = available.find(name)
            # VoxCeleb's names are SPEAKER/VIDEO/N.wav, and a video is a session.
            parts = name.split("/")
            return replace(found, session=found.session or (parts[1] if len(parts) == 3 else None))

        name = corpus_name(location)
        corpus = corpus_of_trials(
            name, listing, lambda model: [find(model)], find, problems, None, condition
        )
        return with_background_and_tuning(corpus, listing.parent, problems, read_part)


def index_of_folder(root: Path, problems: list[str]) -> "UtteranceIndex":
    """The audio of a Kaldi directory, or else all that is in or below a folder."""
    if is_kaldi(root):
        return UtteranceIndex(root / "wav.scp", lambda: read_kaldi(root, problems, anonymous=True))
    # Here folders need not be speakers or sessions: only the list says who speaks.
    return UtteranceIndex(
        root,
        lambda: [
            replace(each, speaker=UNKNOWN_SPEAKER, session=None) for each in read_folders(root)
        ],
        any_file=True,
    )


# Joining a trial list to the audio that it names


def corpus_of_trials(
    name: str,
    listing: Path,
    find_model: FindModel,
    find_test: FindTest,
    problems: list[str],
    index: Path | None = None,
    condition: str | None = None,
) -> Corpus:
    """The enrolments and tests of a trial list. Audio that it does not name is left out."""
    try:
        key = read_key(regular_file(listing), index and regular_file(index), condition)
    except SpkframeError as error:
        problems.append(str(error))
        return Corpus(name, ())
    trials = key.trials

    def found(find: FindModel, wanted: str) -> Sequence[Utterance]:
        try:
            return find(wanted)
        except SpkframeError as error:
            problems.append(f"{listing}: {error}")
            return ()

    models = [found(find_model, model) for model in trials.models]
    tests = [found(lambda test: [find_test(test)], test) for test in trials.tests]
    if all(each and each[0].speaker != UNKNOWN_SPEAKER for each in (*models, *tests)):
        speakers = [tuple(each[0].speaker for each in side) for side in (models, tests)]
        trials = _with_speakers(trials, speakers[0], speakers[1], listing, problems)
    enrolments = {
        each.name: replace(each, speaker=speaker, role="enroll")
        for speaker, utterances in zip(trials.model_speakers, models, strict=True)
        for each in utterances
    }
    utterances = (
        *enrolments.values(),
        *(
            replace(each, speaker=speaker, role="test")
            for speaker, one in zip(trials.test_speakers, tests, strict=True)
            for each in one
        ),
    )
    names = {
        model: tuple(each.name for each in own)
        for model, own in zip(trials.models, models, strict=True)
    }
    sexes = {each.speaker: each.sex for each in utterances if each.sex}
    return Corpus(name, utterances, names, replace(trials, sexes=sexes), costs=key.costs)


def _with_speakers(
    trials: Trials,
    models: tuple[str, ...],
    tests: tuple[str, ...],
    listing: Path,
    problems: list[str],
) -> Trials:
    """The corpus's own speakers replace the inferred ones, if both sides name them alike."""
    numbers = np.unique([*models, *tests], return_inverse=True)[1]
    same = numbers[trials.model] == numbers[len(models) :][trials.test]
    if np.array_equal(same, trials.target):
        return replace(trials, model_speakers=models, test_speakers=tests)
    if same.any():
        wrong = np.flatnonzero(same != trials.target)
        model, test = (
            np.broadcast_to(side, same.shape).flat[wrong[0]] for side in (trials.model, trials.test)
        )
        label = "target" if trials.target.flat[wrong[0]] else "nontarget"
        problems.append(
            f"{listing}: '{trials.models[model]} {trials.tests[test]}' is marked {label}, but the "
            f"speakers are '{models[model]}' and '{tests[test]}'. Correct the list or the "
            f"speakers; they disagree on {len(wrong):,} of {same.size:,} trials."
        )
    return trials


class UtteranceIndex:
    """Utterances by name, or by any end of their path that only one of them has."""

    def __init__(
        self, where: Path, read: Callable[[], list[Utterance]], *, any_file: bool = False
    ) -> None:
        """With `any_file`, a name that is a path from `where` is taken without a search."""
        self.where, self.read, self.any_file = where, read, any_file

    @cached_property
    def utterances(self) -> list[Utterance]:
        return self.read()

    def find(self, name: str) -> Utterance:
        """The utterance, renamed as the list has it. `:A` or `:B` picks a side."""
        segment, side = segment_and_side(name)
        if self.any_file and is_audio(segment) and isfile(self.where / segment):  # noqa: PTH113
            return Utterance(name, UNKNOWN_SPEAKER, AudioFile(self.where / segment, side))
        if name in self._by_name:
            return self._by_name[name]
        wanted = _parts(segment.replace("\\", "/"))
        alike = self._by_last_part.get(wanted[-1], []) if wanted else []
        matches = [each for parts, each in alike if parts[-len(wanted) :] == wanted]
        # NIST's lists give folders that the discs do not have, but its segments' names are unique.
        if not matches and side is not None:
            matches = [each for _, each in alike]
        if not matches:
            raise SpkframeError(f"'{name}' is not in {self.where}. Add it, or correct the name.")
        if len(matches) > 1:
            raise SpkframeError(
                f"'{name}' could be '{matches[0].name}' or '{matches[1].name}' in {self.where}. "
                "Write it in full."
            )
        recording = matches[0].recording
        if side is not None and isinstance(recording, AudioFile):
            recording = AudioFile(recording.path, side)
        return replace(matches[0], name=name, recording=recording)

    @cached_property
    def _by_name(self) -> dict[str, Utterance]:
        return {each.name: each for each in self.utterances}

    @cached_property
    def _by_last_part(self) -> dict[str, list[tuple[tuple[str, ...], Utterance]]]:
        index = defaultdict(list)
        for each in self.utterances:
            if (each.start, each.end) == (0, None):
                file = each.recording
                if parts := _parts(str(file.path) if isinstance(file, AudioFile) else each.name):
                    index[parts[-1]].append((parts, each))
        return index


def _parts(name: str) -> tuple[str, ...]:
    """Without the suffix, since audio is often converted after its list was made."""
    name = name.removesuffix(".npy")
    path = PurePath(composed(name))
    if not path.name:
        return ()
    return (*path.parts[:-1], (path.stem if is_audio(name) else path.name).lower())
