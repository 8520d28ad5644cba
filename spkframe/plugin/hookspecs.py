"""The map of everything that a plugin can add.

A plugin is a module with some of these functions, each marked `@hookimpl`. An entry point in the
group `spkframe` names the module, or `--plugin FILE` does. Each hook is called once, when the
plugin loads, and returns a list of classes. The base classes' docstrings give the shapes.

A recording passes through the first five kinds in this order:

    audio -> frontends -> frames -> frame and channel selectors -> model -> scorer
          -> block scores -> block normalizers -> block selector
          -> one score for each trial -> score normalizers -> metrics, or a decision

Before that, each step that `learns_from` other speakers is fitted, from first to last. To find who
speaks when, the same frontend runs between two more kinds:

    recording -> segmenter -> stretches -> frontends -> embeddings -> clusterer -> turns

If the recording has two channels, a two-channel rule first mixes them or keeps them apart.
"""

# pluggy reads only the names and signatures here, and never runs a body.
# mypy: disable-error-code="empty-body"

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from spkframe.plugin import steps
    from spkframe.plugin.diarization import Clusterer, Segmenter, TwoChannelRule
    from spkframe.plugin.experiments import Analysis, CopyDetector, Protocol
    from spkframe.plugin.inputs import CorpusFormat, Reader
    from spkframe.plugin.people import EnrolmentCheck, LiveRule
    from spkframe.plugin.pretrained import Network, ReadySystem

hookspec = pluggy.HookspecMarker("spkframe")
hookimpl = pluggy.HookimplMarker("spkframe")


# The steps of a system


@hookspec
def register_frontends() -> (
    "Iterable[type[steps.AudioFilter | steps.Analyzer | steps.FrameFilter]]"
):
    """Steps that turn audio into the frames that a model sees.

    Implement: `AudioFilter.apply(audio, rng)` or `SpeechDetector.apply(audio, rng)` for audio to
        audio, `Analyzer.apply(audio)` for audio to frames, or `FrameFilter.apply(frames, rng)`.
    Called: on every enrolment, test and background excerpt, in the order of the list.
    Named: in a system's `frontend`, with audio filters first and then one analyzer. An audio
        filter may also be in `augment`, where it alters a copy of the background speech.
    """


@hookspec
def register_selectors() -> (
    "Iterable[type[steps.FrameSelector | steps.ChannelSelector | steps.BlockSelector]]"
):
    """Steps that keep some frames, channels or blocks.

    Implement: `FrameSelector.keep(frames, rng)`, `ChannelSelector.keep(channels)` or
        `BlockSelector.keep(blocks)`.
    Called: the first two at their place in the frontend; a block selector once for each test.
    Named: the first two in `frontend`, after the analyzer; a block selector last in `blocks`.
    """


@hookspec
def register_models() -> "Iterable[type[steps.Model]]":
    """Steps that enrol speakers.

    Implement: `Model.enroll(frames, rng)` and `Model.log_likelihood(speaker, values)`.
    Called: `enroll` once for each speaker, in a cohort too; `log_likelihood` by the scorer.
    Named: in a system's `model`.
    """


@hookspec
def register_scorers() -> "Iterable[type[steps.Scorer]]":
    """Steps that compare tests with many models.

    Implement: `Scorer.against(model, speakers)`, which gives a function from tests to `Blocks`.
    Called: `against` for each list of speakers, and its function on each batch of tests.
    Named: in a system's `scorer`, or by `Model.default_scorer()`.
    """


@hookspec
def register_normalizers() -> "Iterable[type[steps.BlockNormalizer | steps.ScoreNormalizer]]":
    """Steps that rescale scores, for each block or for each trial.

    Implement: `BlockNormalizer.apply(blocks)` or `ScoreNormalizer.apply(scores)`.
    Called: a block normalizer once for each test; a score normalizer on all the trials of a run,
        or on the few that a library is asked about.
    Named: a block normalizer in a system's `blocks`; a score normalizer in its `normalizers`.
    """


# Who speaks when


@hookspec
def register_segmenters() -> "Iterable[type[Segmenter]]":
    """Steps that cut a recording into stretches of one voice, which may overlap.

    Implement: `Segmenter.segment(audio)`, which gives `Stretches`.
    Called: on each minute of a recording that holds speech.
    Named: in a system's `segmenter`. Without that, the highest `priority` that can run is used.
    """


@hookspec
def register_clusterers() -> "Iterable[type[Clusterer]]":
    """Steps that say which embeddings are of one person.

    Implement: `Clusterer.cluster(speech, fewest, most)`, which gives a label for each item.
    Called: on the stretches of a recording or of a call's side, or on the clips of `group`.
    Named: in a system's `clusterer`. Without that, the one that is `default_for` the job is used.
    """


@hookspec
def register_two_channel_rules() -> "Iterable[type[TwoChannelRule]]":
    """Steps that tell a call from stereo and from two microphones.

    Implement: `TwoChannelRule.route(channels)`, which gives a `Routing` or None, and
        `TwoChannelRule.speech_amounts(channels, intervals)`.
    Called: on a recording with two channels; the first before it is diarized, and the second
        before it is enrolled.
    Named: in a system's `two_channel_rule`. Without that, the highest `priority` is used.
    """


@hookspec
def register_enrolment_checks() -> "Iterable[type[EnrolmentCheck]]":
    """Steps that keep one name from collecting several people's speech.

    Implement: `EnrolmentCheck.is_main_voice(share)` and `EnrolmentCheck.verdicts(people, new)`.
    Called: by `enroll`, before it stores new recordings, unless it is forced.
    Named: in a system's `enrolment_check`. Without that, the highest `priority` is used.
    """


@hookspec
def register_live_rules() -> "Iterable[type[LiveRule]]":
    """Steps that say who is speaking while the audio is still arriving.

    Implement: `LiveRule.follower(strictness)`, which gives a function of the `LiveAudio`.
    Called: once for each stream. The function is then called every `hop` seconds of audio.
    Named: in a system's `live_rule`. Without that, the highest `priority` is used.
    """


# Experiments


@hookspec
def register_analyses() -> "Iterable[type[Analysis]]":
    """Charts of what happens inside a system.

    Implement: `Analysis.charts(inspection)`.
    Called: once in a run, for each fitted system that names it.
    Named: in a system's `analyses`.
    """


@hookspec
def register_protocols() -> "Iterable[type[Protocol]]":
    """Ways to cut a corpus into enrolments and tests.

    Implement: `Protocol.cut(corpus, rng, analyze)`, which gives a `Split`.
    Called: once for each condition, before any system, unless the corpus is already split.
    Named: by `name` in a recipe's `[protocol]` table.
    """


@hookspec
def register_copy_detectors() -> "Iterable[type[CopyDetector]]":
    """Ways to find the same audio in several recordings.

    Implement: `CopyDetector.fingerprint(chunks)` and `CopyDetector.find_copies(fingerprints)`.
    Called: the first once for each recording that a run uses; the second on all of them together.
    Named: by `name` in a recipe's `[copies]` table. Without that, the bundled one runs.
    """


# Finding and reading speech


@hookspec
def register_corpora() -> "Iterable[type[CorpusFormat]]":
    """Layouts on disk, and names, that give a corpus.

    Implement: `CorpusFormat.recognises(location)` and `CorpusFormat.load(location)`.
    Called: `recognises` whenever a corpus is opened; `load` on the highest `priority` that does.
    Named: nowhere. A recipe's `corpus`, or `--corpus`, gives the location.
    """


@hookspec
def register_readers() -> "Iterable[type[Reader]]":
    """Decoders of audio files.

    Implement: `Reader.header(file)` and `Reader.decode(file, start, stop)`, from `spkframe.audio`.
    Called: `header` when a file's length is first needed; `decode` when its samples are.
    Named: nowhere. The reader lists its `suffixes`.
    """


# Things that come already trained


@hookspec
def register_networks() -> "Iterable[type[Network]]":
    """Pretrained networks.

    Implement: no method. A `Network` describes a published file.
    Called: when `spkframe models` lists or fetches it, and when a step first needs the file.
    Named: by the step that runs it.
    """


@hookspec
def register_systems() -> "Iterable[type[ReadySystem]]":
    """Fitted systems, which need no background speech.

    Implement: no method. A `ReadySystem` gives a `file` that `recipe.save_system` wrote.
    Called: the file is read when a recipe names it, or a new library takes the highest `priority`.
    Named: in a system's `ready`.
    """
