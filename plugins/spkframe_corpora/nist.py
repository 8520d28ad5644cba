"""NIST's evaluations, with their lists in one folder or laid out as on the discs."""

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from spkframe.audio import children, is_audio
from spkframe.lists import column_key, composed, is_trial_list
from spkframe.plugin import Corpus, CorpusFormat, SpkframeError, Utterance
from spkframe_corpora.files import SEXES, Sex, corpus_name, read_lines, split_fragment
from spkframe_corpora.splits import (
    TRIAL_NAMES,
    corpus_of_trials,
    index_of_folder,
    read_part,
    with_background_and_tuning,
)

LIST_FOLDER = re.compile(r"data|docs?|train|trials|(fe)?male|.*keys.*|ldc\d.*|.*sre.?\d\d.*")
"""Such as SRE08's `LDC2011S08/data/keys/NIST_SRE08_KEYS.v0.1/trial-keys`, or SRE16's `docs`."""
MAX_DEPTH = 6


class NistLists(CorpusFormat):
    """A folder with NIST's enrolment lists, a key, perhaps an `.ndx`, and the audio at any depth.

    Where there are several keys, give one instead of the folder. `KEY#5` is its condition 5.
    """

    name = "nist"
    priority = 60

    def recognises(self, location: str) -> bool:
        path, _ = split_fragment(location)
        if path.is_file():
            return (_is_key(path) or _is_index(path) or _is_models(path)) and bool(_root_of(path))
        return path.is_dir() and any(map(_is_models, _lists(path)))

    def load(self, location: str) -> Corpus:
        given, condition = split_fragment(location)
        root = given if given.is_dir() else _root_of(given)
        assert root is not None
        problems: list[str] = []
        lists = _lists(root)
        key, index = _key_and_index(root, given, lists)
        enrolments = list(filter(_is_models, lists))
        # A key is named TRAINING-TEST, and each kind of training has lists of its own.
        for_key = [
            file for file in enrolments if re.search(rf"(^|_){re.escape(file.stem)}-", key.name)
        ]
        models = _read_models(for_key or enrolments, problems)
        available = index_of_folder(root, problems)

        def find_model(name: str) -> list[Utterance]:
            if name not in models:
                raise SpkframeError(f"the model '{name}' is in no enrolment list. Add its list.")
            sex, segments = models[name]
            return [replace(available.find(segment), speaker=name, sex=sex) for segment in segments]

        name = corpus_name(location)
        corpus = corpus_of_trials(
            name, key, find_model, available.find, problems, index=index, condition=condition
        )
        return with_background_and_tuning(corpus, root, problems, read_part)


def _root_of(listing: Path) -> Path | None:
    """The nearest folder above the list that has the enrolment lists too."""
    above = listing.absolute().parents
    if _only_lists(above[0]):
        for below, folder in pairwise(above[:MAX_DEPTH]):
            if not LIST_FOLDER.fullmatch(below.name.lower()):
                break
            if not _only_lists(folder) and any(map(_is_models, _lists(folder))):
                return folder
    return listing.parent if any(map(_is_models, _lists(listing.parent, 1))) else None


def _only_lists(folder: Path) -> bool:
    """Whether its name says that it holds no audio, so that the corpus begins above it."""
    return bool(re.fullmatch(r"docs?|train|trials|(fe)?male|.*keys.*", folder.name.lower()))


def _lists(folder: Path, depth: int = MAX_DEPTH) -> list[Path]:
    """The files in the folder itself, and in the sub-folders where NIST's discs keep lists."""
    files = []
    for entry in children(folder):
        path = folder / entry.name
        if depth and LIST_FOLDER.fullmatch(entry.name.lower()) and path.is_dir():
            files += _lists(path, depth - 1)
        elif re.search(r"(?i)key|trials|\.(trn|ndx|tsv)$", entry.name) and path.is_file():
            files.append(path)
    return files


def _is_models(path: Path) -> bool:
    """Some corpora keep a transcript in `a.wav.trn`."""
    return path.name.lower().endswith((".trn", "_enrollment.tsv")) and not is_audio(path.stem)


def _is_index(path: Path) -> bool:
    return path.suffix.lower() == ".ndx"


def _is_key(path: Path) -> bool:
    name = path.name.lower()
    if re.search("model|segment", name) or _is_index(path) or _is_models(path) or is_audio(path):
        return False
    return name in TRIAL_NAMES or bool(re.search(r"(?<![a-z])(?:answer|trial)?keys?\b", name))


def _key_and_index(root: Path, given: Path, lists: list[Path]) -> tuple[Path, Path | None]:
    keys = list(filter(_is_key, lists))
    indexes = list(filter(_is_index, lists))
    if given.is_file() and _is_key(given):
        return given, None
    if given.is_file() and _is_index(given):
        indexes = [given]
        named = re.compile(rf"(^|_){re.escape(given.stem)}\.")
        keys = [key for key in keys if named.search(key.name)] or keys
    if len(keys) > 1:
        keys = list(filter(is_trial_list, keys))
    if not keys:
        raise SpkframeError(
            f"{root}: no key with the trials' answers. Put it there, named like 'core.key'."
        )
    if len(keys) > 1:
        raise SpkframeError(
            f"{root}: it has several keys ({', '.join(map(str, keys))}). "
            "Give one of them as the corpus."
        )
    # Several indexes, such as one for each sex, are parts of what the key lists.
    return keys[0], indexes[0] if len(indexes) == 1 else None


def _read_models(lists: list[Path], problems: list[str]) -> dict[str, tuple[Sex | None, list[str]]]:
    """Lines of `model [sex] segment:A,segment:B`. A model may take several lines."""
    models: dict[str, tuple[Sex | None, list[str]]] = {}
    for path in lists:
        for number, line in read_lines(path, problems):
            model, *fields = re.findall(r"[^\s,;]+", composed(line)) or ["#"]
            if model.startswith("#") or column_key(model) == "modelid":
                continue
            sex = SEXES.get(fields[0].lower()) if fields else None
            if sex:
                fields.pop(0)
            # A side may be a field of its own: `segment A` is `segment:A`.
            segments = re.sub(r" ([ABab])(?= |$)", r":\1", " ".join(fields)).split()
            if not segments:
                problems.append(f"{path}, line {number}: write 'model sex segment:A'.")
                continue
            _, known = models.setdefault(model, (sex or SEXES.get(path.parent.name.lower()), []))
            known += [segment for segment in dict.fromkeys(segments) if segment not in known]
    return models
