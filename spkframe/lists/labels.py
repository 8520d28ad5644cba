"""Tells a diarizer's labels, which hold within one recording, from people's names."""

import re

LABEL_WORDS = "speaker|spkr|spk|sp|talker|voice|cluster|guest|unknown|unk"
NUMBERED_LABEL = re.compile(rf"(?i)(|s|{LABEL_WORDS})[ _#.-]*([0-9]{{1,9}})")
LETTERED_LABEL = re.compile(rf"(?i)(?:(?:{LABEL_WORDS})[ _-]+)?[a-z]|(?:speaker|spk)[a-z]?|unknown")


def local_labels(names: set[str]) -> set[str]:
    numbered = [found for name in names if (found := NUMBERED_LABEL.fullmatch(name))]
    # No diarizer counts to 100, so `1272` is a corpus's number for a person, as is `84` beside it.
    corpus_prefixes = {
        each[1] for each in numbered if int(each[2]) >= 100 or (not each[1] and len(each[2]) > 2)
    }
    labels = {each[0] for each in numbered if each[1] not in corpus_prefixes or len(each[2]) == 1}
    return labels | set(filter(LETTERED_LABEL.fullmatch, names))
