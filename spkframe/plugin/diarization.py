"""The three kinds of step that find who speaks when, and the data that passes between them.

recording -> two-channel rule -> one mix, or two sides
          -> segmenter -> stretches -> frontend -> an embedding for each -> clusterer -> turns
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from spkframe.data.arrays import Bools, Floats, Ints
from spkframe.data.frames import Audio
from spkframe.plugin.steps import OuterStep

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class TwoChannels:
    """A recording with two channels. It may be hours long, so it is read a passage at a time."""

    seconds: float
    passages: Callable[[int, int], Iterable[tuple[float, Audio]]]
    """From a channel (0 or 1) and a sample rate to the start in seconds and the audio of each
    passage, in order. A passage is up to a minute long. Each call decodes the channel again."""


@dataclass(frozen=True, eq=False)
class Routing:
    """How two channels reach the segmenter. Threads may call its functions at the same time."""

    gains: Callable[[int, Floats], Floats]
    """From a channel and [sample] times in seconds to [sample] factors for its samples."""
    apart: bool = False
    """Whether each channel is diarized alone, as a side of a call. If not, the two are added."""
    different_people: Callable[[Floats], Bools] | None = None
    """Only if they are added: from [stretch, 2] s to [stretch, stretch], symmetric, and true where
    the channels show that two stretches are of different people."""


@dataclass(frozen=True, eq=False)
class Stretches:
    """Stretches of one voice each. Two overlap where two people speak at once."""

    times: Floats
    """[stretch, 2] s: where each starts and ends, in any order."""
    links: Floats | None = None
    """[stretch, stretch] symmetric: 1 if the segmenter is sure that two are of one voice, -1 if it
    is sure that they are not, and 0 if it cannot say."""


@dataclass(frozen=True, eq=False)
class EmbeddedSpeech:
    """The items to sort by voice: the stretches of one recording in order, or separate clips."""

    vectors: Floats
    """[item, dimension] float32, each of length 1."""
    seconds: Floats
    """[item] how much of each is speech that nobody else overlaps. It may be 0."""
    times: Floats | None = None
    """[item, 2] s. None for clips."""
    links: "csr_array[np.float32] | None" = None
    """[item, item] as in `Stretches`, and -1 for stretches that overlap. None for clips."""
    scores: Callable[[Sequence[Ints]], Floats] | None = None
    """From some groups of items to [group, group], the system's score of each pair. It costs
    milliseconds for each call. A system with a network for whole voices also reads the recording
    again, and runs that on some seconds of each group that it has not heard yet. So ask about few
    groups, and about all of them at once. None if the system cannot score such groups."""
    threshold: float | None = None
    """If the scores are log-likelihood ratios: the one above which a pair is of one person."""
    cautious: bool = False
    """Whether splitting one person would do more harm than joining two, as in `identify`."""

    def __len__(self) -> int:
        return len(self.seconds)


@dataclass(frozen=True)
class TwoChannelRule(OuterStep):
    """Says what a recording's two channels are: stereo, the sides of a call, or two microphones.

    Required:
        route(channels): for diarizing, a `Routing`. None takes the plain mean of the two.
        speech_amounts(channels, intervals): for enrolling, how much each side of a call speaks
            within `intervals` [interval, 2] s. It is [channel] float in any one unit, as only the
            shares count. None means that it is no call, and the plain mean is enrolled.
    Optional:
        priority: a system that names no rule gets the highest that can run. 0 is never chosen.
    """

    kind = "two_channel_rule"
    tasks = ("diarization",)

    @abstractmethod
    def route(self, channels: TwoChannels) -> Routing | None: ...

    @abstractmethod
    def speech_amounts(self, channels: TwoChannels, intervals: Floats) -> Floats | None: ...


@dataclass(frozen=True)
class Segmenter(OuterStep):
    """Cuts a recording into stretches of one voice. Each then gets one embedding.

    Required: `segment(audio)`, which gives `Stretches(times)`. `audio` is about a minute of the
    recording at 16 kHz, and `audio.speech` [segment, 2] is the speech that a detector found.
    Stretches of 0.5 to 2 s work best. A segmenter learns nothing: `fit` is never called.
    Optional:
        priority: a system that names no segmenter gets the highest that can run. 0 is never chosen.
        needs_network: true if it runs a pretrained network.
        oracle: true to get the true turns, which may overlap, as `audio.speech`. It then runs only
            in a recipe.
    """

    kind = "segmenter"
    tasks = ("recognition", "diarization")

    oracle: ClassVar[bool] = False

    @abstractmethod
    def segment(self, audio: Audio) -> Stretches: ...


@dataclass(frozen=True)
class Clusterer(OuterStep):
    """Says which embeddings are of one person, for `diarize` and `group` alike.

    Required: `cluster(speech, fewest, most)`, which gives [item] int: the same number for the items
    of one person. There must be from `fewest` to `most` different numbers. `speech` is an
    `EmbeddedSpeech` of at least two items, and 1 <= fewest <= most <= len(speech). Three hours have
    about 10,000 items. A clusterer learns nothing: `fit` is never called.
    Optional:
        next_best_count(speech, labels): another number of people that is nearly as likely.
        default_for: whether it serves `recordings` or `clips`, where a system names no clusterer.
    """

    kind = "clusterer"
    tasks = ("recognition", "diarization")

    default_for: ClassVar[Literal["recordings", "clips"] | None] = None

    @abstractmethod
    def cluster(self, speech: EmbeddedSpeech, fewest: int, most: int) -> Ints: ...

    def next_best_count(self, speech: EmbeddedSpeech, labels: Ints) -> int | None:
        """None if the number of people in `labels` is not in doubt, or it cannot say."""
        return None
