"""Corpora that are a trial list and the audio beside it, as VoxCeleb's and Kaldi's."""

import os
from dataclasses import replace
from pathlib import Path

from spkframe.audio import is_audio
from spkframe.plugin import Corpus, CorpusFormat, Utterance
from spkframe_corpora.files import child, corpus_name
from spkframe_corpora.folders import read_folders
from spkframe_corpora.kaldi import is_kaldi, read_kaldi
from spkframe_corpora.pairing import ANONYMOUS, paired
from spkframe_corpora.pool import Pool
from spkframe_corpora.split import TRIAL_NAMES, read_part, with_other_speakers


class TrialList(CorpusFormat):
    """A list of pairs of files, as VoxCeleb's, or a folder with one named `trials`.

    The audio is in or below the list's folder, or in a `wav.scp` beside it.
    """

    name = "trial_list"
    priority = 40

    def recognises(self, location: str) -> bool:
        path, _ = without_condition(location)
        listing = child(path, *TRIAL_NAMES) or path
        return listing.is_file() and not is_audio(listing)

    def load(self, location: str) -> Corpus:
        path, condition = without_condition(location)
        listing = child(path, *TRIAL_NAMES) or path
        problems: list[str] = []
        pool = pool_in(listing.parent, problems)

        def find(name: str) -> Utterance:
            found = pool.find(name)
            # VoxCeleb's names are SPEAKER/VIDEO/N.wav, and a video is a session.
            parts = name.split("/")
            return replace(found, session=found.session or (parts[1] if len(parts) == 3 else None))

        corpus = paired(
            corpus_name(location),
            listing,
            lambda name: [find(name)],
            find,
            problems,
            None,
            condition,
        )
        return with_other_speakers(corpus, listing.parent, problems, read_part)


def pool_in(root: Path, problems: list[str]) -> Pool:
    if is_kaldi(root):
        return Pool(root / "wav.scp", lambda: read_kaldi(root, problems, anonymous=True))
    # Here folders need not be speakers or sessions: only the list says who speaks.
    return Pool(
        root,
        lambda: [replace(each, speaker=ANONYMOUS, session=None) for each in read_folders(root)],
        any_file=True,
    )


def without_condition(location: str) -> tuple[Path, str | None]:
    """`core.key#5` is condition 5 of that key."""
    path, _, condition = location.rpartition("#")
    if path and condition and not os.path.lexists(location):
        return Path(path), condition
    return Path(location), None
