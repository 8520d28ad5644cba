"""Corpora that are a trial list and the audio beside it: VoxCeleb, Kaldi and NIST."""

import re
from dataclasses import replace
from pathlib import Path

from spkframe.audio import is_audio
from spkframe.lists import composed
from spkframe.plugin import Corpus, CorpusFormat, SpkframeError, Utterance
from spkframe_corpora.files import SEXES, Sex, child, children, corpus_name, numbered_lines
from spkframe_corpora.folders import read_folders
from spkframe_corpora.kaldi import is_kaldi, read_kaldi
from spkframe_corpora.pairing import ANONYMOUS, paired
from spkframe_corpora.pool import Pool
from spkframe_corpora.split import TRIAL_NAMES, with_other_speakers

NIST_FOLDERS = ("train", "trials", "keys")


class TrialList(CorpusFormat):
    """A list of pairs of files, as VoxCeleb's, or a folder with one named `trials`.

    The audio is in or below the list's folder, or in a `wav.scp` beside it.
    """

    name = "trial_list"
    priority = 40

    def recognises(self, location: str) -> bool:
        path = Path(location)
        listing = child(path, *TRIAL_NAMES) or path
        return listing.is_file() and not is_audio(listing)

    def load(self, location: str) -> Corpus:
        listing = child(Path(location), *TRIAL_NAMES) or Path(location)
        problems: list[str] = []
        pool = _pool(listing.parent, problems)

        def find(name: str) -> Utterance:
            found = pool.find(name)
            # VoxCeleb's names are SPEAKER/VIDEO/N.wav, and a video is a session.
            parts = name.split("/")
            return replace(found, session=found.session or (parts[1] if len(parts) == 3 else None))

        corpus = paired(corpus_name(location), listing, lambda name: [find(name)], find, problems)
        return with_other_speakers(corpus, listing.parent, problems)


class NistLists(CorpusFormat):
    """A folder with NIST's `.trn` lists, a key, perhaps an `.ndx`, and the audio at any depth.

    Where there are several conditions, give one's key or `.ndx` instead of the folder.
    """

    name = "nist"
    priority = 60

    def recognises(self, location: str) -> bool:
        path = Path(location)
        if path.is_file():
            return _is_key_or_index(path) and bool(_lists(_root_of(path), ".trn"))
        return path.is_dir() and bool(_lists(path, ".trn"))

    def load(self, location: str) -> Corpus:
        given = Path(location)
        root = given if given.is_dir() else _root_of(given)
        problems: list[str] = []
        key, index = _key_and_index(root, given)
        models = _read_models(_lists(root, ".trn"), problems)
        pool = _pool(root, problems)

        def find_model(name: str) -> list[Utterance]:
            if name not in models:
                raise SpkframeError(f"the model '{name}' is in no .trn list. Add its list.")
            sex, segments = models[name]
            return [replace(pool.find(each), speaker=name, sex=sex) for each in segments]

        corpus = paired(corpus_name(location), key, find_model, pool.find, problems, index)
        return with_other_speakers(corpus, root, problems)


def _pool(root: Path, problems: list[str]) -> Pool:
    if is_kaldi(root):
        return Pool(root / "wav.scp", lambda: read_kaldi(root, problems, anonymous=True))
    # Here folders need not be speakers or sessions: only the list says who speaks.
    return Pool(
        root,
        lambda: [replace(each, speaker=ANONYMOUS, session=None) for each in read_folders(root)],
        any_file=True,
    )


def _root_of(listing: Path) -> Path:
    folder = listing.absolute().parent
    return folder.parent if folder.name.lower() in NIST_FOLDERS else listing.parent


def _lists(root: Path, suffix: str) -> list[Path]:
    """In the folder itself, or in the sub-folders where NIST's discs keep them."""
    folders = [root, *filter(None, (child(root, name) for name in NIST_FOLDERS))]
    paths = (each / entry.name for each in folders if each.is_dir() for entry in children(each))
    return [path for path in paths if path.name.lower().endswith(suffix) and path.is_file()]


def _is_key(path: Path) -> bool:
    name = path.name.lower()
    if "model" in name or name.endswith((".ndx", ".trn")) or is_audio(path):
        return False
    return name in TRIAL_NAMES or bool(re.search(r"(?<![a-z])(?:answer|trial)?keys?\b", name))


def _is_key_or_index(path: Path) -> bool:
    return _is_key(path) or path.suffix.lower() in (".ndx", ".trn")


def _key_and_index(root: Path, given: Path) -> tuple[Path, Path | None]:
    keys, indexes = list(filter(_is_key, _lists(root, ""))), _lists(root, ".ndx")
    if given.is_file() and _is_key(given):
        return given, None
    if given.is_file() and given.suffix.lower() == ".ndx":
        indexes = [given]
        keys = [key for key in keys if key.stem == given.stem] or keys
    if not keys:
        raise SpkframeError(
            f"{root}: no key with the trials' answers. Put it there, named like 'core.key'."
        )
    if len(keys) > 1:
        raise SpkframeError(
            f"{root}: it has several keys ({', '.join(key.name for key in keys)}). "
            "Give one of them as the corpus."
        )
    # Several indexes, such as one for each sex, are parts of what the key lists.
    return keys[0], indexes[0] if len(indexes) == 1 else None


def _read_models(lists: list[Path], problems: list[str]) -> dict[str, tuple[Sex | None, list[str]]]:
    """Lines of `model [sex] segment:A,segment:B`. A model may take several lines."""
    models: dict[str, tuple[Sex | None, list[str]]] = {}
    for path in lists:
        for number, line in numbered_lines(path, problems):
            model, *fields = re.findall(r"[^\s,;]+", composed(line)) or ["#"]
            if model.startswith("#"):
                continue
            sex = SEXES.get(fields[0].lower()) if fields else None
            segments = re.sub(r" ([ABab])(?= |$)", r":\1", " ".join(fields[bool(sex) :])).split()
            if not segments:
                problems.append(f"{path}, line {number}: write 'model sex segment:A'.")
                continue
            known = models.setdefault(model, (sex, []))[1]
            known += [each for each in dict.fromkeys(segments) if each not in known]
    return models
