"""Users' own embeddings as a corpus: who speaks in each, and what enrols and what tests."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from spkframe.audio import children, is_audio
from spkframe.corpora import describe_corpus
from spkframe.lists import by_title, composed, find_table, is_trial_list, plain_name, read_trials
from spkframe.plugin import Corpus, CorpusFormat, Role, SpkframeError, Split, Utterance
from spkframe_corpora.files import UNKNOWN_SPEAKER, child, corpus_name, regular_file, split_fragment
from spkframe_corpora.kaldi import read_kaldi_table, read_sexes
from spkframe_corpora.rows import NEEDED, TITLES, complete_rows, table_rows
from spkframe_corpora.splits import (
    ROLES,
    TRIAL_NAMES,
    UtteranceIndex,
    corpus_of_trials,
    read_split,
    with_background_and_tuning,
)
from spkframe_corpora.utterances import utterances_of
from spkframe_corpora.vector_files import (
    ARCHIVES,
    StoredVector,
    read_archive,
    read_npy,
    unequal_lengths,
)

KEY_TITLES = TITLES | by_title(path="name key id utt utterance")
# Kaldi's other tables, its speakers' means, and the parts that parallel jobs wrote.
NOT_VECTORS = re.compile(r"(wav|feats|vad|cmvn|spk_\w+|.*\.\d+)\.\w+")


class EmbeddingFiles(CorpusFormat):
    """Stored embeddings: an `.npz`, `.ark` or `.scp` file, or a folder of these or `.npy` files.

    `FILE#LISTS` takes the speakers or the trials from that list, or from that corpus of audio.
    """

    name = "embeddings"
    priority = 75

    def recognises(self, location: str) -> bool:
        path, _ = split_fragment(location)
        if path.is_file():
            return path.suffix.lower() in (*ARCHIVES, ".npy") and path.name != "wav.scp"
        if not path.is_dir():
            return False
        has_vectors = False
        for file in _files(path):
            if is_audio(file) or file.name == "wav.scp":
                return False
            has_vectors = has_vectors or file.suffix.lower() in (*ARCHIVES, ".npy")
        return has_vectors

    def load(self, location: str) -> Corpus:
        source, lists = split_fragment(location)
        if source.is_dir() and lists is None and _part(source, "enroll"):
            corpus = read_split(location, _read_part)
        else:
            corpus = _with_lists(source, Path(lists) if lists else _lists_beside(source))
        return replace(corpus, problems=(*corpus.problems, *unequal_lengths(corpus.utterances)))


def _files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """At any depth. `above` has the folders on the way here, so that no link leads in a circle."""
    real = folder.resolve()
    if any(parent.is_relative_to(real) for parent in above) or not os.access(folder, os.R_OK):
        return
    for path in (folder / entry.name for entry in children(folder)):
        if os.path.isdir(path):  # noqa: PTH112
            yield from _files(path, (*above, real))
        else:
            yield path


def _read_vectors(source: Path) -> tuple[dict[str, StoredVector], dict[str, str]]:
    """The vectors by name, and their speakers if the file says."""
    if source.is_file():
        is_npy = source.suffix.lower() == ".npy"
        return ({source.name: read_npy(source)}, {}) if is_npy else read_archive(source)
    listed = [entry.name for entry in children(source) if not NOT_VECTORS.fullmatch(entry.name)]
    files = [source / name for name in listed if Path(name).stem not in ROLES]
    for suffix in ARCHIVES:
        archives = [file for file in files if file.suffix.lower() == suffix]
        if len(archives) > 1:
            some = ", ".join(file.name for file in archives[:5])
            raise SpkframeError(f"{source}: it has several files of vectors ({some}). Give one.")
        if archives:
            return read_archive(archives[0])
    names = {path: path.relative_to(source) for path in _files(source)}
    vectors = {
        composed(name.as_posix()): read_npy(path)
        for path, name in names.items()
        if path.suffix.lower() == ".npy" and name.parts[0] not in ("background", "tune")
    }
    if not vectors:
        raise SpkframeError(f"{source}: no vectors are directly in it. Give their own file.")
    return vectors, {}


def _folder_of(source: Path) -> Path:
    return source if source.is_dir() else source.parent


def _lists_beside(source: Path) -> Path | None:
    """The manifest, the split's folder or the trial list that goes with the vectors."""
    if source.is_file():
        if manifest := child(source.parent, f"{source.stem.lower()}.csv"):
            return manifest
        if source.stem in ROLES:
            return None
        enrolments = _part(source.parent, "enroll")
        if enrolments and enrolments.is_dir():
            return source.parent
    return child(_folder_of(source), *TRIAL_NAMES)


def _with_lists(source: Path, lists: Path | None) -> Corpus:
    name = corpus_name(str(source))
    problems: list[str] = []
    vectors, speakers = _read_vectors(source)
    unnamed = [Utterance(key, UNKNOWN_SPEAKER, vector) for key, vector in vectors.items()]
    available = UtteranceIndex(source, lambda: unnamed)
    if lists is not None and lists.is_dir():
        return _in_place_of_audio(lists, name, available)
    if lists is not None and (manifest := find_table(regular_file(lists), KEY_TITLES, NEEDED)):
        rows = complete_rows(lists, table_rows(manifest, problems), problems)
        recordings = [available.find(row["path"]).recording for _, row in rows]
        utterances = utterances_of(lists, rows, recordings, problems)
        return Corpus(name, tuple(utterances), problems=tuple(problems))
    if lists is not None and is_trial_list(lists):
        corpus = _with_trials(name, source, lists, vectors, speakers, problems)
        return with_background_and_tuning(corpus, _folder_of(source), problems, _read_part)
    table = lists or _utt2spk(source)
    utterances = _with_speakers(source, vectors, speakers, table, problems)
    first = utterances[0]
    is_guessed = not table and not speakers and f"{first.speaker}/" not in first.name
    if is_guessed and not problems:
        name += f", where '{first.name}' is taken to be by '{first.speaker}'"
    return Corpus(name, tuple(utterances), problems=tuple(problems))


def _in_place_of_audio(folder: Path, name: str, available: UtteranceIndex) -> Corpus:
    """The corpus from which the vectors were made, with each vector in place of its audio."""
    corpus = describe_corpus(folder)
    utterances = [
        replace(utterance, recording=available.find(utterance.name).recording, start=0.0, end=None)
        for utterance in corpus.utterances
    ]
    return replace(corpus, name=f"{name} of {corpus.name}", utterances=tuple(utterances))


def _with_trials(
    name: str,
    source: Path,
    listing: Path,
    vectors: Mapping[str, StoredVector],
    speakers: Mapping[str, str],
    problems: list[str],
) -> Corpus:
    """A model is one utterance, or else a speaker's utterances that are no test."""
    table = _utt2spk(source)
    known = _with_speakers(source, vectors, speakers, table, problems if table else [])
    # A guess from the keys could contradict the list, which has the answers.
    listed = known
    if not table and not speakers:
        listed = [replace(utterance, speaker=UNKNOWN_SPEAKER) for utterance in known]
    available = UtteranceIndex(source, lambda: listed)

    @cache
    def untested() -> dict[str, list[Utterance]]:
        names = read_trials(regular_file(listing)).tests
        tests = {available.find(name).recording for name in names}
        return Split.by_speaker(vector for vector in known if vector.recording not in tests)

    people = {utterance.speaker for utterance in known} - vectors.keys()

    def find_model(model: str) -> list[Utterance]:
        if model in people and model in untested():
            return untested()[model]
        return [available.find(model)]

    return corpus_of_trials(name, listing, find_model, available.find, problems)


def _utt2spk(source: Path) -> Path | None:
    return child(_folder_of(source), f"{source.stem.lower()}.utt2spk", "utt2spk")


def _with_speakers(
    source: Path,
    vectors: Mapping[str, StoredVector],
    speakers: Mapping[str, str],
    utt2spk: Path | None,
    problems: list[str],
) -> list[Utterance]:
    """With their speakers: those of `utt2spk`, or of the file itself, or else of the keys."""
    sessions: dict[str, str | None] = {}
    if utt2spk is not None:
        table = {
            plain_name(key): rest for key, (_, rest) in read_kaldi_table(utt2spk, problems).items()
        }
        given = {key: table.get(key) or table.get(key.removesuffix(".npy")) for key in vectors}
        speakers = {key: composed(speaker) for key, speaker in given.items() if speaker}
    elif not speakers:
        split_keys = _split_keys(list(vectors))
        speakers = {key: parts[0] for key, parts in split_keys.items()}
        sessions = {key: "/".join(parts[1:-1]) or None for key, parts in split_keys.items()}
    if missing := [key for key in vectors if key not in speakers]:
        problems.append(
            f"{utt2spk or source}: no speaker is known for '{missing[0]}' ({len(missing):,} in "
            "all). Write lines of 'utterance speaker' in a file named utt2spk beside the vectors."
        )
    sexes = read_sexes(_folder_of(source) / "spk2gender", problems)
    utterances = []
    for key, vector in vectors.items():
        speaker = speakers.get(key, UNKNOWN_SPEAKER)
        utterances.append(
            Utterance(key, speaker, vector, session=sessions.get(key), sex=sexes.get(speaker))
        )
    return utterances


def _split_keys(keys: list[str]) -> dict[str, list[str]]:
    """Speaker, perhaps session, and the rest: from `ann/monday/1.wav`, `19-198-0001` or `ann_1`."""
    paths = {key: key.split("/") for key in keys}
    shared = len(os.path.commonprefix([path[:-1] for path in paths.values()]))  # noqa: RUF071
    ends = {key: path[-1] for key, path in paths.items()}
    # Only LibriSpeech's three numbers are known to have a session in the middle.
    cuts = 2 if all(re.fullmatch(r"\d+-\d+-\d+(\.\w+)?", end) for end in ends.values()) else 1
    for split_keys in (
        {key: path[shared:] for key, path in paths.items()},
        {key: end.split("-", cuts) for key, end in ends.items()},
        {key: end.split("_", 1) for key, end in ends.items()},
    ):
        speakers = {parts[0] for parts in split_keys.values()}
        if all(len(parts) > 1 for parts in split_keys.values()) and len(speakers) > 1:
            return {} if speakers <= {*ROLES, "train", "dev"} else split_keys
    return {}


def _part(root: Path, role: Role) -> Path | None:
    names = [name for name in ROLES if ROLES[name] == role]
    return child(root, *(name + suffix for suffix in (*ARCHIVES, "") for name in names))


def _read_part(root: Path, role: Role, problems: list[str], anonymous: bool) -> list[Utterance]:
    if (source := _part(root, role)) is None:
        return []
    vectors, speakers = _read_vectors(source)
    table = _utt2spk(source)
    # A list has the answers, so tests need no speakers, and no guess is made at them.
    if anonymous and not (table or speakers):
        return [
            Utterance(key, UNKNOWN_SPEAKER, vector, role=role) for key, vector in vectors.items()
        ]
    utterances = _with_speakers(source, vectors, speakers, table, problems)
    return [replace(utterance, role=role) for utterance in utterances]
