"""Protocols, which cut any corpus into enrolments and tests."""

from spkframe.plugin import Protocol, hookimpl
from spkframe_protocols.nist96 import Nist96
from spkframe_protocols.sentences import Sentences
from spkframe_protocols.speech_blocks import SpeechBlocks
from spkframe_protocols.utterances import WholeUtterances


@hookimpl
def register_protocols() -> list[type[Protocol]]:
    return [Nist96, SpeechBlocks, Sentences, WholeUtterances]
