"""Finds the audio that a trial list means by a name."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from os.path import isfile
from pathlib import Path, PurePath

from spkframe.audio import AudioFile, is_audio
from spkframe.lists import composed, segment_and_side
from spkframe.plugin import SpkframeError, Utterance
from spkframe_corpora.pairing import ANONYMOUS


class Pool:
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
            return Utterance(name, ANONYMOUS, AudioFile(self.where / segment, side))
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
