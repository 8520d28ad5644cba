"""Corpora whose paths say who speaks: a folder for each speaker, or a pattern of names."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from spkframe.audio import AudioFile, children, walk
from spkframe.lists import composed
from spkframe.plugin import Corpus, CorpusFormat, SpkframeError, Utterance
from spkframe_corpora.files import corpus_name, note_left_out


class SpeakerFolders(CorpusFormat):
    """A sub-folder for each speaker. Deeper folders are recording sessions."""

    name = "folders"

    def recognises(self, location: str) -> bool:
        return Path(location).is_dir()

    def load(self, location: str) -> Corpus:
        root = Path(location)
        utterances = read_folders(root)
        problems = loose_files(root, utterances) or _level_problems(root, utterances)
        names = [utterance.name for utterance in utterances]
        if names and not any("/" in name for name in names):
            pattern = _example_pattern(root, names)
            problems[0] += (
                f" If the files' names say who speaks, give a pattern such as '{pattern}'."
            )
        if speakers := {utterance.speaker for utterance in utterances}:
            for entry in children(root):
                if composed(entry.name) not in speakers and os.path.isdir(entry):  # noqa: PTH112
                    note_left_out(f"{entry.path}: it holds no audio.")
        return Corpus(corpus_name(location), tuple(utterances), problems=tuple(problems))


def read_folders(root: Path) -> list[Utterance]:
    """Named by their paths below `root`. A file outside any sub-folder is a speaker of its own.

    A file that might be audio and cannot be read is listed too, so that it fails with its cause.
    """
    listing = walk(root)
    utterances = []
    has_folders = any(path.parent != root for path in listing.audio)
    for path in listing.files:
        parts = [composed(part) for part in path.parts[len(root.parts) :]]
        if has_folders and len(parts) == 1 and path in listing.passed_over:
            # Such as the archive that the folders came from.
            note_left_out(listing.passed_over[path])
            continue
        speaker = parts[0] if len(parts) > 1 else composed(path.stem)
        session = "/".join(parts[1:-1]) or None
        utterances.append(Utterance("/".join(parts), speaker, AudioFile(path), session=session))
    return utterances


def loose_files(root: Path, utterances: list[Utterance]) -> list[str]:
    loose = [utterance.name for utterance in utterances if "/" not in utterance.name]
    if not loose:
        return []
    others = f" or {len(loose) - 1:,} other files" if len(loose) > 1 else ""
    return [
        f"{root}: no speaker is known for '{loose[0]}'{others}. "
        "Move each file into a sub-folder named after its speaker."
    ]


# A corpus that is given one level too high

SUBSET = re.compile(r"(train(ing)?|test(ing)?|dev|eval|val(id(ation)?)?)([-_].*)?")
GROUP = re.compile(
    r"(fe)?males?|(wo)?men|adults?|child(ren)?|kids|boys|girls|patients|controls|(non.?)?natives?"
    r"|(group|set|part|batch|site|fold|class|corpus)([-_ ]?\d+|[-_ ][a-z])"
    r"|wavs?|wave|flac|audio|clips|recordings|speakers|voices|data(set)?|corpus"
)
SPEAKER = re.compile(r"(speaker|spkr?|subject|participant|person)[-_ ]?\d+|id\d{5}")
SESSION = re.compile(
    r"(?<![a-z])(sess?(ion)?|take|call|rec(ording)?|visit|week|meeting|interview|chapter|ch|book"
    r"|video|episode|lecture|(mon|tues|wednes|thurs|fri|satur|sun)?day)(?![a-z])"
    r"|(19|20)\d\d[-_. ]?[01]\d[-_. ]?[0-3]\d|\d\d?[-_.]\d\d?[-_.](19|20)?\d\d"
)
# Groups are few and large. With more top folders, or fewer inside, they are taken for speakers.
MAX_GROUPS = 8
MIN_MEMBERS = 6


def _level_problems(root: Path, utterances: Sequence[Utterance]) -> list[str]:
    """Tells speaker/session/file from group/speaker/file, by names and counts."""
    outer = sorted({utterance.speaker for utterance in utterances})
    if len(outer) > 1 and all(SUBSET.fullmatch(top.lower()) for top in outer):
        return [
            f"{root}: its folders ({', '.join(outer)}) are subsets, not speakers. Give one of "
            "them, or name them enroll/ and test/ to use them as a split."
        ]
    inner: dict[tuple[str, str], str] = {}
    for utterance in utterances:
        if utterance.session:
            top, folder, rest = utterance.name.lower().split("/", 2)
            inner.setdefault((top, folder), rest)
    if not _are_groups([top.lower() for top in outer], inner):
        return []
    return [
        f"{root}: it seems to be one level too high. Its folders ({', '.join(outer[:MAX_GROUPS])}) "
        f"look like groups, and the {len(inner):,} folders in them like speakers. Give one of "
        f"them, or '{root}/*/{{speaker}}/**' for all. If they are speakers after all, give "
        f"'{root}/{{speaker}}/{{session}}/**'."
    ]


def _are_groups(outer: Sequence[str], inner: Mapping[tuple[str, str], str]) -> bool:
    """`inner` has one file's path below each (top folder, folder in it). All are in lower case."""
    if len(inner) < 2 or _majority(SPEAKER.fullmatch(top) for top in outer):
        return False
    if _majority(SPEAKER.fullmatch(folder) for _, folder in inner):
        return True
    if _majority(GROUP.fullmatch(top) or SUBSET.fullmatch(top) for top in outer):
        return True
    if len(outer) > MAX_GROUPS or len(inner) < len(outer) * max(MIN_MEMBERS, 2 * len(outer)):
        return False
    # Sessions are named as such, or alike for every speaker, or after their speaker.
    uses = Counter(folder for _, folder in inner)
    return not _majority(
        SESSION.search(folder)
        or uses[folder] > 1
        or re.search(rf"(^|[\W_]){re.escape(top)}[\W_]", f"{folder}/{file}")
        for (top, folder), file in inner.items()
    )


def _majority(findings: Iterable[object]) -> bool:
    votes = list(map(bool, findings))
    return sum(votes) > len(votes) / 2


# Speakers in file names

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
                both = " or ".join(
                    sorted(
                        repr(f"{speaker} in {session}" if session else speaker)
                        for speaker, session in readings
                    )
                )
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
        self.pieces = VARIABLE.split(pattern)  # Literal text and variable parts alternate.
        literal = "".join(self.pieces[::2]).removesuffix(Path(self.pieces[-1]).suffix)
        separators = "".join(sorted(set(re.findall(r"[\W_]", literal))))
        # First a field is one word. If no such reading fits, it may be several, as `mary_ann` is.
        self.attempts = [
            [self._compiled(f"[^/{re.escape(excluded)}]+", lazy) for lazy in ("", "?")]
            for excluded in (separators, "")
        ]

    def readings(self, name: str) -> set[tuple[str, str | None]]:
        """The (speaker, session) that the name gives. Two, if it can be read in several ways."""
        for expressions in self.attempts:
            matches = list(filter(None, (regex.fullmatch(name) for regex in expressions)))
            if matches:
                return {(match["speaker"], match.groupdict().get("session")) for match in matches}
        return set()

    def _compiled(self, field: str, lazy: str) -> re.Pattern[str]:
        """`field` matches a `{word}`. With `lazy` as `?`, each part takes the least that it can."""
        wildcards = {"*": f"[^/]*{lazy}", "**": f".*{lazy}", "**/": f"(?:.*{lazy}/)?{lazy}"}
        expression = ""
        for at, piece in enumerate(self.pieces):
            word, _, number = piece[1:-1].partition(":")
            text = r"(?<!\d)\d+(?!\d)" if number else field + lazy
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


def _example_pattern(root: Path, names: Sequence[str]) -> str:
    """A pattern for these names, with the speaker in the part that looks most like one."""
    split_names = [SEPARATOR.split(Path(name).stem) for name in names]
    first = split_names[0]  # Words and separators alternate.
    rows = [row for row in split_names if len(row) == len(first)]

    def likeness_to_speaker(at: int) -> tuple[bool, bool, bool]:
        values = {row[at] for row in rows}
        return len(values) > 1, not first[at].isdigit(), len(values) < len(rows)

    speaker = max(range(0, len(first), 2), key=likeness_to_speaker)
    pieces = list(first)
    pieces[::2] = ["{n}" if word.isdigit() else "{word}" for word in first[::2]]
    pieces[speaker] = "{speaker}"
    return str(root / ("".join(pieces) + Path(names[0]).suffix))
