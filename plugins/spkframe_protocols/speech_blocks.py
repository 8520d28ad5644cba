"""Paper A's protocol: the same number of speech frames for every enrolment and for every test."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from spkframe.plugin import Analyze, Utterance, option
from spkframe_protocols.base import SpeakerProtocol
from spkframe_protocols.detection import FRAMES_PER_SECOND, Speech, blocks, detect
from spkframe_protocols.material import customary
from spkframe_protocols.roles import Plan, Speakers, speaker_rng


@dataclass(frozen=True)
class SpeechBlocks(SpeakerProtocol):
    """Paper A: exactly 600 frames of speech to enrol, and tests of exactly 300.

    Durations count speech, at 100 frames a second, so a system needs no speech detector. A frame
    is speech if it is within `within_db` of its sentence's loudest (our reading). A speaker's first
    sentences enrol and the next ones test; on TIMIT, `sx` enrols and `sa` and `si` test. Reported
    tests also meet the tuning speakers' models.
    """

    name = "speech_blocks"
    reports_tuning_models = True

    test_seconds: float = option(3.0, "Speech in a test", minimum=0.1, maximum=3600)
    train_seconds: float = option(6.0, "Speech that enrols a speaker", minimum=0.1, maximum=3600)
    max_tests: int | None = option(5, "The most tests of one speaker", minimum=1)
    train_sentences: int = option(
        7, "First sentences that never test, up to half; the enrolment may need more", minimum=0
    )
    shuffle: bool | None = option(
        None, "Join the test sentences in a seeded random order; by default only on TIMIT"
    )
    within_db: float = option(30.0, "Speech is this close to its sentence's loudest", minimum=1)
    cross_session: bool = option(False, "Test only on sessions that the enrolment does not use")

    def plan(self, speakers: Speakers, seed: int, analyze: Analyze) -> dict[str, Plan]:
        train_frames = round(self.train_seconds * FRAMES_PER_SECOND)
        test_frames = round(self.test_seconds * FRAMES_PER_SECOND)

        queues = {name: self._may_enrol(spoken) for name, spoken in speakers.items()}
        training = detect(queues, train_frames, self.within_db, analyze)
        enrolments = {name: blocks(found, train_frames, 1) for name, found in training.items()}

        queues = {
            name: self._may_test(spoken, training[name])
            for name, spoken in speakers.items()
            if enrolments[name]
        }
        testing = detect(queues, test_frames * (self.max_tests or inf), self.within_db, analyze)
        plans = dict.fromkeys(speakers, Plan())
        for name, found in testing.items():
            if self.shuffle or (self.shuffle is None and customary(speakers[name])):
                found = [found[index] for index in speaker_rng(seed, name).permutation(len(found))]
            plans[name] = Plan(enrolments[name][0], blocks(found, test_frames, self.max_tests))
        return plans

    def enrolment_needs(self) -> str:
        return f"{self.train_seconds:g} s of speech"

    def remedy(self, speakers: Speakers) -> str:
        also = ", or set protocol.cross_session = false" if self.cross_session else ""
        return (
            "Tests need files or segments that the enrolment does not touch. "
            f"Lower protocol.train_seconds or protocol.test_seconds{also}."
        )

    def _may_enrol(self, utterances: Sequence[Utterance]) -> Sequence[Utterance]:
        parts = customary(utterances)
        return parts[0] if parts else utterances

    def _may_test(
        self, utterances: Sequence[Utterance], training: Sequence[Speech]
    ) -> Sequence[Utterance]:
        parts = customary(utterances)
        reserved = max(len(training), min(self.train_sentences, len(utterances) // 2))
        rest = parts[1] if parts else utterances[reserved:]
        used = {speech.utterance.session for speech in training} if self.cross_session else set()
        return [utterance for utterance in rest if utterance.session not in used]
