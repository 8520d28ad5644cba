"""Turns what follows `--corpus` into a corpus, through the formats that plugins register."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe._utils.file_kinds import refuse_other_kind
from spkframe.data.corpus import Corpus, Utterance
from spkframe.data.recording import Recording
from spkframe.plugin.inputs import CorpusFormat
from spkframe.plugin.registry import registry

PROBLEMS_SHOWN = 10


def load_corpus(location: str | Path) -> Corpus:
    """The corpus at a path or of a name. No audio is opened; mistakes in its lists are an error."""
    corpus = describe_corpus(location)
    if corpus.problems:
        raise SpkframeError(_listed(str(location), corpus.problems))
    return corpus


def load_conversations(location: str) -> Corpus:
    """As `load_corpus`, for a corpus that must say who speaks when."""
    formats = registry().subclasses(CorpusFormat).values()
    if not any(cls.has_conversations and cls().recognises(location) for cls in formats):
        refuse_other_kind(location, "corpus")
        raise SpkframeError(
            f"{location}: no RTTM file there says who speaks when. Give a folder of audio with "
            "RTTM files beside it or in rttm/, or one RTTM file."
        )
    return load_corpus(location)


def describe_corpus(location: str | Path) -> Corpus:
    """As much of the corpus as can be read, with its mistakes in `problems`."""
    location = str(location)
    try:
        corpus = _format_of(location).load(location)
    except OSError as error:
        raise SpkframeError(
            f"{error.filename or location}: cannot be read ({error.strerror or error})."
        ) from None
    # A folder of speakers may have a run in it too, so only one without audio is refused.
    if not corpus.utterances and Path(location).is_dir():
        refuse_other_kind(location, "corpus")
    problems = tuple(dict.fromkeys([*corpus.problems, *_problems(corpus)]))
    return replace(corpus, utterances=tuple(_sharing_recordings(corpus)), problems=problems)


def _sharing_recordings(corpus: Corpus) -> Iterator[Utterance]:
    """Equal recordings become one object, which reads its header and its digest once."""
    first: dict[Recording, Recording] = {}
    for utterance in corpus.utterances:
        recording = first.setdefault(utterance.recording, utterance.recording)
        is_first = recording is utterance.recording
        yield utterance if is_first else replace(utterance, recording=recording)


def _format_of(location: str) -> CorpusFormat:
    formats = sorted(registry().subclasses(CorpusFormat).values(), key=lambda cls: -cls.priority)
    try:
        for cls in formats if location else ():
            if (candidate := cls()).recognises(location):
                return candidate
    except SpkframeError:  # A format tried to read it as a list.
        refuse_other_kind(location, "corpus")
        raise
    cause = "not a corpus" if location and Path(location).exists() else "no such file or folder"
    raise SpkframeError(
        f"{location}: {cause}. Give a folder with a sub-folder for each speaker, a folder with "
        "enroll/ and test/, a Kaldi directory, a manifest, a trial list, or a name that "
        "`spkframe plugins` lists."
    )


def _problems(corpus: Corpus) -> Iterator[str]:
    """The mistakes that are checked for every format."""
    if not corpus.utterances and not corpus.problems:
        yield f"{corpus.name}: it has no audio."
    names = Counter((utterance.role, utterance.name) for utterance in corpus.utterances)
    for (_, name), count in names.items():
        if count > 1:
            yield f"{corpus.name}: '{name}' is listed {count} times. Keep one."
    if corpus.is_split and not corpus.problems:
        roles = {utterance.role for utterance in corpus.utterances}
        for role in ("enroll", "test"):
            if role not in roles:
                yield f"{corpus.name}: a given split needs '{role}' audio, and this has none."


def _listed(location: str, problems: Sequence[str]) -> str:
    if len(problems) == 1:
        return problems[0]
    lines = [f"{location} has {len(problems):,} problems:", *problems[:PROBLEMS_SHOWN]]
    if len(problems) > PROBLEMS_SHOWN:
        lines.append("... `spkframe corpus` lists them all.")
    return "\n  ".join(lines)
