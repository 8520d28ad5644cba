"""Voices and conversations generated from a seed, so that every recipe runs without data."""

from spkframe.plugin import CorpusFormat, hookimpl
from spkframe_synthetic.conversations import SyntheticConversations
from spkframe_synthetic.corpus import SyntheticVoices


@hookimpl
def register_corpora() -> list[type[CorpusFormat]]:
    return [SyntheticVoices, SyntheticConversations]
