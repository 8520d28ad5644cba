"""The first protocol of Lin et al.: whole sentences to enrol, and whole sentences as tests."""

from collections.abc import Sequence
from dataclasses import dataclass

from spkframe.plugin import Analyze, Span, Utterance, option
from spkframe_protocols.base import SpeakerProtocol
from spkframe_protocols.speakers import Plan, Speakers, published_parts


@dataclass(frozen=True)
class Sentences(SpeakerProtocol):
    """Lin et al., Table 1: a few sentences enrol a speaker, and each other sentence is a test.

    A sentence is an utterance of the corpus. The first ones enrol; on TIMIT the `sx` sentences
    come first (our reading).
    """

    name = "sentences"

    test_seconds: float = option(
        3.0, "Cuts nothing here: the nominal length, to match a given split's tests", minimum=0.1
    )
    train_sentences: int = option(5, "Sentences that enrol a speaker", minimum=1)
    cross_session: bool = option(False, "Test only on sessions that the enrolment does not use")

    def plan(self, speakers: Speakers, seed: int, analyze: Analyze) -> dict[str, Plan]:
        return {name: self._plan(spoken) for name, spoken in speakers.items()}

    def enrolment_needs(self) -> str:
        return f"{self.train_sentences} sentences and one more to test"

    def remedy(self, speakers: Speakers) -> str:
        also = ", or set protocol.cross_session = false" if self.cross_session else ""
        return f"Each file or segment is one sentence. Lower protocol.train_sentences{also}."

    def _plan(self, utterances: Sequence[Utterance]) -> Plan:
        if parts := published_parts(utterances):
            utterances = [*parts[0], *parts[1]]
        spans = [Span.of(utterance) for utterance in utterances]
        enrolment, tests = spans[: self.train_sentences], spans[self.train_sentences :]
        if not tests:
            return Plan()
        if self.cross_session:
            used = {span.session for span in enrolment}
            tests = [span for span in tests if span.session not in used]
        return Plan(tuple(enrolment), [(span,) for span in tests[: self.max_tests]])
