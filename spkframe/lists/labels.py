"""Tells a diarizer's labels, which hold within one recording, from people's names."""

import re

LABEL_WORDS = "speaker|spkr|spk|sp|talker|voice|cluster|guest|unknown|unk"
NUMBERED_LABEL = re.compile(rf"(?i)(|s|{LABEL_WORDS})[ _#.-]*([0-9]{{1,9}})")
LETTERED_LABEL = re.compile(rf"(?i)(?:(?:{LABEL_WORDS})[ _-]+)?[a-z]|(?:speaker|spk)[a-z]?|unknown")


def local_labels(names: set[str]) -> set[str]:
    """The names, such as `speaker 1` or `B`, that stand for someone else in each recording."""
    matches = filter(None, map(NUMBERED_LABEL.fullmatch, names))
    numbered = {match[0]: match.groups() for match in matches}
    # No diarizer counts to 100, so `1272` is a corpus's number for a person, as is `84` beside it.
    corpus_prefixes = {
        prefix
        for prefix, digits in numbered.values()
        if int(digits) >= 100 or (not prefix and len(digits) > 2)
    }
    labels = {
        name
        for name, (prefix, digits) in numbered.items()
        if prefix not in corpus_prefixes or len(digits) == 1
    }
    return labels | set(filter(LETTERED_LABEL.fullmatch, names))
