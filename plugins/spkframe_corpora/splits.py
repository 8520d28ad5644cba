"""Given splits: enrolments and tests that folders or a trial list have already chosen."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from os.path import isfile
from pathlib import Path, PurePath

import numpy as np

from spkframe.audio import AudioFile, is_audio
from spkframe.lists import composed, read_key, segment_and_side
from spkframe.plugin import Corpus, CorpusFormat, Role, SpkframeError, Split, Trials, Utterance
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
        by_speaker = Split.by_speaker(enrolments)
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
                file if "/" in file.name else replace(file, speaker=UNKNOWN_SPEAKER)
                for file in utterances
            ]
        elif role in ("test", "tune"):
            problems += loose_files(folder, utterances)
    return [replace(utterance, role=role) for utterance in utterances]


def _folder(root: Path, role: Role) -> Path | None:
    folder = child(root, *(name for name in ROLES if ROLES[name] == role))
    return folder if folder and folder.is_dir() else None


def _misspelt_folders(
    root: Path, enrolments: list[Utterance], tests: list[Utterance]
) -> Iterator[str]:
    """A slip in a folder's name would silently turn a speaker's tests into an impostor's."""
    enrolled = {utterance.speaker for utterance in enrolments}
    tested = {utterance.speaker for utterance in tests}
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
            utterance = available.find(name)
            # VoxCeleb's names are SPEAKER/VIDEO/N.wav, and a video is a session.
            parts = name.split("/")
            video = parts[1] if len(parts) == 3 else None
            return replace(utterance, session=utterance.session or video)

        name = corpus_name(location)
        corpus = corpus_of_trials(
            name, listing, lambda model: [find(model)], find, problems, condition=condition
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
            replace(file, speaker=UNKNOWN_SPEAKER, session=None) for file in read_folders(root)
        ],
        any_file=True,
    )


# Joining a trial list to the audio that it names


def corpus_of_trials(
    name: str,
    listing: Path,
    find_model: FindModel,
    find_test: Callable[[str], Utterance],
    problems: list[str],
    *,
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

    def audio_of(wanted: str, find: FindModel) -> Sequence[Utterance]:
        try:
            return find(wanted)
        except SpkframeError as error:
            problems.append(f"{listing}: {error}")
            return ()

    models = {model: audio_of(model, find_model) for model in trials.models}
    tests = {test: audio_of(test, lambda test: [find_test(test)]) for test in trials.tests}
    model_speakers = tuple(map(_speaker_of, models.values()))
    test_speakers = tuple(map(_speaker_of, tests.values()))
    if UNKNOWN_SPEAKER not in (*model_speakers, *test_speakers):
        trials = _with_speakers(trials, model_speakers, test_speakers, listing, problems)
    enrolments = {
        utterance.name: replace(utterance, speaker=speaker, role="enroll")
        for model, speaker in zip(trials.models, trials.model_speakers, strict=True)
        for utterance in models[model]
    }
    tested = [
        replace(utterance, speaker=speaker, role="test")
        for test, speaker in zip(trials.tests, trials.test_speakers, strict=True)
        for utterance in tests[test]
    ]
    utterances = (*enrolments.values(), *tested)
    names = {model: tuple(utterance.name for utterance in models[model]) for model in models}
    sexes = {utterance.speaker: utterance.sex for utterance in utterances if utterance.sex}
    trials = replace(trials, sexes=sexes)
    return Corpus(name, utterances, models=names, trials=trials, costs=key.costs)


def _speaker_of(utterances: Sequence[Utterance]) -> str:
    return utterances[0].speaker if utterances else UNKNOWN_SPEAKER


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
        self.where = where
        self.utterances = cache(read)
        self.any_file = any_file

    def find(self, name: str) -> Utterance:
        """The utterance, renamed as the list has it. `:A` or `:B` picks a side."""
        segment, side = segment_and_side(name)
        if self.any_file and is_audio(segment) and isfile(self.where / segment):  # noqa: PTH113
            return Utterance(name, UNKNOWN_SPEAKER, AudioFile(self.where / segment, side))
        if name in self._by_name:
            return self._by_name[name]
        wanted = _parts(segment.replace("\\", "/"))
        alike = self._by_last_part.get(wanted[-1], []) if wanted else []
        matches = [utterance for parts, utterance in alike if parts[-len(wanted) :] == wanted]
        # NIST's lists give folders that the discs do not have, but its segments' names are unique.
        if not matches and side is not None:
            matches = [utterance for _, utterance in alike]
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
        return {utterance.name: utterance for utterance in self.utterances()}

    @cached_property
    def _by_last_part(self) -> dict[str, list[tuple[tuple[str, ...], Utterance]]]:
        """The utterances that are whole files, each with the parts of its path."""
        index = defaultdict(list)
        for utterance in self.utterances():
            if (utterance.start, utterance.end) == (0, None):
                file = utterance.recording
                parts = _parts(str(file.path) if isinstance(file, AudioFile) else utterance.name)
                if parts:
                    index[parts[-1]].append((parts, utterance))
        return index


def _parts(name: str) -> tuple[str, ...]:
    """Without the suffix, since audio is often converted after its list was made."""
    name = name.removesuffix(".npy")
    path = PurePath(composed(name))
    if not path.name:
        return ()
    return (*path.parts[:-1], (path.stem if is_audio(name) else path.name).lower())
