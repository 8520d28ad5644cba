"""A corpus whose paths say who speaks, given as a pattern: `calls/{speaker}_{n}.wav`."""

import os
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from spkframe.audio import AudioFile, walk
from spkframe.lists import composed
from spkframe.plugin import Corpus, CorpusFormat, SpkframeError, Utterance
from spkframe_corpora.files import corpus_name, note_left_out

FIELD = r"\{\w+(?::d)?\}"
VARIABLE = re.compile(rf"({FIELD}|\*\*/?|\*)")
SEPARATOR = re.compile(r"([-_ .]+)")
FILES_SHOWN = 3


class NamePattern(CorpusFormat):
    """Files whose paths name the speaker, such as `recordings/{digit}_{speaker}_{n}.wav`.

    `{session}` is the recording session. Any other `{word}`, or `*`, is a part that may vary,
    `{word:d}` is a number, and `**` is any depth of folders.
    """

    name = "pattern"
    priority = 90

    def recognises(self, location: str) -> bool:
        return bool(re.search(rf"{FIELD}|\*", location)) and not os.path.lexists(location)

    def load(self, location: str) -> Corpus:
        if not re.search(r"\{speaker(:d)?\}", location):
            raise SpkframeError(
                f"{location}: no such file or folder. If it is a pattern, it needs {{speaker}} "
                "where the speaker's name is, as in 'recordings/{speaker}_*.wav'."
            )
        parts = Path(location).expanduser().parts
        root = Path(*takewhile(lambda part: not VARIABLE.search(part), parts))
        pattern = _Pattern(composed("/".join(parts[len(root.parts) :])))
        utterances, problems, unmatched = [], [], []
        for path in walk(root).files:
            name = composed(path.relative_to(root).as_posix())
            readings = pattern.readings(name)
            if len(readings) == 1:
                [(speaker, session)] = readings
                utterances.append(Utterance(name, speaker, AudioFile(path), session=session))
            elif readings:
                both = " or ".join(sorted(repr(" in ".join(filter(None, r))) for r in readings))
                problems.append(
                    f"{path}: by the pattern, it could be {both}. Write {{n:d}} for each part "
                    "that is a number, or rename the file."
                )
            else:
                unmatched.append(name)
        examples = ", ".join(map(repr, unmatched[:FILES_SHOWN]))
        if unmatched and not utterances and not problems:
            problems.append(f"{location}: no file fits this pattern. Its folder has {examples}.")
        elif unmatched:
            note_left_out(f"{len(unmatched):,} of the files do not fit {location}: {examples}.")
        return Corpus(corpus_name(str(root)), tuple(utterances), problems=tuple(problems))


class _Pattern:
    def __init__(self, pattern: str) -> None:
        self.pieces = VARIABLE.split(pattern)
        literal = "".join(self.pieces[::2]).removesuffix(Path(self.pieces[-1]).suffix)
        separators = "".join(sorted(set(re.findall(r"[\W_]", literal))))
        # First a field is one word. If no such reading fits, it may be several, as `mary_ann` is.
        self.attempts = [
            [self._compiled(f"[^/{re.escape(excluded)}]+", greed) for greed in ("", "?")]
            for excluded in (separators, "")
        ]

    def readings(self, name: str) -> set[tuple[str, str | None]]:
        """The (speaker, session) that the name gives. Two, if it can be read in several ways."""
        for expressions in self.attempts:
            if matches := [match for each in expressions if (match := each.fullmatch(name))]:
                return {(match["speaker"], match.groupdict().get("session")) for match in matches}
        return set()

    def _compiled(self, field: str, greed: str) -> re.Pattern[str]:
        wildcards = {"*": f"[^/]*{greed}", "**": f".*{greed}", "**/": f"(?:.*{greed}/)?{greed}"}
        expression = ""
        for at, piece in enumerate(self.pieces):
            word, _, number = piece[1:-1].partition(":")
            text = r"(?<!\d)\d+(?!\d)" if number else field + greed
            if at % 2 == 0:
                expression += re.escape(piece)
            elif piece in wildcards:
                expression += wildcards[piece]
            elif word not in ("speaker", "session"):
                expression += text
            else:
                seen = f"(?P<{word}>" in expression
                expression += f"(?P={word})" if seen else f"(?P<{word}>{text})"
        return re.compile(expression, re.IGNORECASE | re.DOTALL)


def example_pattern(root: Path, names: Sequence[str]) -> str:
    """A pattern for these names, with the speaker in the part that looks most like one."""
    first = SEPARATOR.split(Path(names[0]).stem)
    rows = [row for name in names if len(row := SEPARATOR.split(Path(name).stem)) == len(first)]

    def fitness(at: int) -> tuple[bool, bool, bool]:
        values = {row[at] for row in rows}
        return len(values) > 1, not first[at].isdigit(), len(values) < len(rows)

    speaker = max(range(0, len(first), 2), key=fitness)
    pieces = [
        piece
        if at % 2
        else "{speaker}"
        if at == speaker
        else "{n}"
        if piece.isdigit()
        else "{word}"
        for at, piece in enumerate(first)
    ]
    return str(root / ("".join(pieces) + Path(names[0]).suffix))
