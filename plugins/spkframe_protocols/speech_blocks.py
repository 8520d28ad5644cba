"""The protocol of Besacier et al.: every enrolment has as many frames, and so has every test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

from spkframe.plugin import Analyze, Utterance, option
from spkframe_protocols.base import SpeakerProtocol
from spkframe_protocols.detection import FRAMES_PER_SECOND, Sentence, blocks, first_sentences
from spkframe_protocols.durations import customary
from spkframe_protocols.roles import Plan, Speakers, speaker_rng


@dataclass(frozen=True)
class SpeechBlocks(SpeakerProtocol):
    """Besacier et al.: exactly 600 frames to enrol, and tests of exactly 300.

    There are 100 frames a second. As in the paper, sentences are joined with their silences; set
    `within_db` to count speech alone. A speaker's first sentences enrol and the next ones test; on
    TIMIT, `sx` enrols and `sa` and `si` test. Reported tests also meet the tuning speakers' models.
    """

    name = "speech_blocks"
    reports_tuning_models = True

    test_seconds: float = option(3.0, "Length of a test", minimum=0.1, maximum=3600)
    train_seconds: float = option(6.0, "Length of an enrolment", minimum=0.1, maximum=3600)
    max_tests: int | None = option(5, "The most tests of one speaker", minimum=1)
    train_sentences: int = option(
        7, "First sentences that never test, up to half; the enrolment may need more", minimum=0
    )
    shuffle: bool | None = option(
        None, "Join the test sentences in a seeded random order; by default only on TIMIT"
    )
    within_db: float | None = option(
        None, "Keep only frames this close to their sentence's loudest, such as 30", minimum=1
    )
    cross_session: bool = option(False, "Test only on sessions that the enrolment does not use")

    def plan(self, speakers: Speakers, seed: int, analyze: Analyze) -> dict[str, Plan]:
        train_frames = round(self.train_seconds * FRAMES_PER_SECOND)
        test_frames = round(self.test_seconds * FRAMES_PER_SECOND)

        queues = {name: self._may_enrol(spoken) for name, spoken in speakers.items()}
        training = first_sentences(queues, train_frames, self.within_db, analyze)
        enrolments = {name: blocks(found, train_frames, 1) for name, found in training.items()}

        queues = {
            name: self._may_test(spoken, training[name], enrolments[name][0][-1].stop)
            for name, spoken in speakers.items()
            if enrolments[name]
        }
        testing = first_sentences(
            queues, test_frames * (self.max_tests or inf), self.within_db, analyze
        )
        plans = dict.fromkeys(speakers, Plan())
        for name, found in testing.items():
            if self.shuffle or (self.shuffle is None and customary(speakers[name])):
                found = [found[index] for index in speaker_rng(seed, name).permutation(len(found))]
            plans[name] = Plan(enrolments[name][0], blocks(found, test_frames, self.max_tests))
        return plans

    def enrolment_needs(self) -> str:
        return f"{self.train_seconds:g} s of {'audio' if self.within_db is None else 'speech'}"

    def remedy(self, speakers: Speakers) -> str:
        also = ", or set protocol.cross_session = false" if self.cross_session else ""
        return f"Lower protocol.train_seconds or protocol.test_seconds{also}."

    def _may_enrol(self, utterances: Sequence[Utterance]) -> Sequence[Utterance]:
        parts = customary(utterances)
        return parts[0] if parts else utterances

    def _may_test(
        self, utterances: Sequence[Utterance], training: Sequence[Sentence], enrolled_until: float
    ) -> Sequence[Utterance]:
        parts = customary(utterances)
        reserved = max(len(training), min(self.train_sentences, len(utterances) // 2))
        rest = parts[1] if parts else utterances[reserved:]
        if not rest:  # The enrolment reaches into the last file, as where a speaker has only one.
            rest = [replace(training[-1].utterance, start=enrolled_until)]
        used = {each.utterance.session for each in training} if self.cross_session else set()
        return [utterance for utterance in rest if utterance.session not in used]
