"""Tells speaker/session/file from group/speaker/file, which is a corpus given one level too high.

Both have the same shape, so this goes by names and counts. A pattern overrules it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from spkframe.plugin import Utterance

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


def level_problems(root: Path, utterances: Sequence[Utterance]) -> list[str]:
    tops = sorted({each.speaker for each in utterances})
    if len(tops) > 1 and all(SUBSET.fullmatch(top.lower()) for top in tops):
        return [
            f"{root}: its folders ({', '.join(tops)}) are subsets, not speakers. Give one of "
            "them, or name them enroll/ and test/ to use them as a split."
        ]
    inner: dict[tuple[str, str], str] = {}
    for each in utterances:
        if each.session:
            top, folder, rest = each.name.lower().split("/", 2)
            inner.setdefault((top, folder), rest)
    if not _are_groups([top.lower() for top in tops], inner):
        return []
    return [
        f"{root}: it seems to be one level too high. Its folders ({', '.join(tops[:MAX_GROUPS])}) "
        f"look like groups, and the {len(inner):,} folders in them like speakers. Give one of "
        f"them, or '{root}/*/{{speaker}}/**' for all. If they are speakers after all, give "
        f"'{root}/{{speaker}}/{{session}}/**'."
    ]


def _are_groups(tops: Sequence[str], inner: Mapping[tuple[str, str], str]) -> bool:
    """`inner` has one file's path below each (top folder, folder in it). All are in lower case."""
    if len(inner) < 2 or _most(SPEAKER.fullmatch(top) for top in tops):
        return False
    if _most(SPEAKER.fullmatch(folder) for _, folder in inner):
        return True
    if _most(GROUP.fullmatch(top) or SUBSET.fullmatch(top) for top in tops):
        return True
    if len(tops) > MAX_GROUPS or len(inner) < len(tops) * max(MIN_MEMBERS, 2 * len(tops)):
        return False
    # Sessions are named as such, or alike for every speaker, or after their speaker.
    uses = Counter(folder for _, folder in inner)
    return not _most(
        SESSION.search(folder)
        or uses[folder] > 1
        or re.search(rf"(^|[\W_]){re.escape(top)}[\W_]", f"{folder}/{file}")
        for (top, folder), file in inner.items()
    )


def _most(findings: Iterable[object]) -> bool:
    found = list(map(bool, findings))
    return 2 * sum(found) > len(found)
