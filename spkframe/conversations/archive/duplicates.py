"""Labels that may be one person, since linking would rather miss a link than make a wrong one."""

from dataclasses import dataclass

import numpy as np

from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.linking import model_voices
from spkframe.engine.pipeline.gallery import TooFewModels
from spkframe.voices.system import VoiceSystem


@dataclass(frozen=True)
class Duplicate:
    """Two people of an archive who sound more like one person than like two."""

    first: str
    second: str
    llr: float
    """The natural-log likelihood ratio."""

    def other_than(self, name: str) -> str:
        return self.second if name == self.first else self.first


def likely_duplicates(contents: ArchiveContents, system: VoiceSystem) -> list[Duplicate]:
    """The likeliest first, without the pairs that a user has dismissed.

    Two who speak in one recording share its room and microphone, and were told apart there. So
    they count only if they are alike enough to be linked.
    """
    models = {label: model_voices(voices) for label, voices in contents.voiceprints().items()}
    labels = [label for label, model in models.items() if model]
    if len(labels) < 2:
        return []
    try:
        ratios = system.compare_pairs([system.joined_as_test(models[n]) for n in labels]).scores
    except TooFewModels:
        return []
    numbers = {label: number for number, label in enumerate(labels)}
    least = np.zeros_like(ratios)
    for key in contents.recordings:
        cast = [numbers[label] for label in contents.cast(key) if label in numbers]
        least[np.ix_(cast, cast)] = system.usual_threshold(1)
    dismissed = contents.roster.distinct_pairs()
    pairs = [
        Duplicate(labels[row], labels[column], float(ratios[row, column]))
        for row, column in np.argwhere(np.triu(ratios > least, 1)).tolist()
        if frozenset([labels[row], labels[column]]) not in dismissed
    ]
    return sorted(pairs, key=lambda pair: -pair.llr)
