"""One system on paths or arrays, in the manner of scikit-learn, and `match`, which uses one."""

import copy
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from spkframe._utils.errors import AudioError, SpkframeError, suggest
from spkframe._utils.outputs import Output
from spkframe.corpora.bandwidth import band_of
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Corpus, Span
from spkframe.data.frames import Frames, Quality
from spkframe.data.recording import Recording
from spkframe.engine.execution.workers import Workers, local_workers
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.diarization.closest_voice import closest_voice
from spkframe.engine.pipeline.enrolled import FramesByPipeline
from spkframe.engine.pipeline.speech import Clip
from spkframe.library import storage
from spkframe.library.choosing import RecipeLike, choose, fitted
from spkframe.library.contents import Contents, StoredRecording, spans_digest
from spkframe.library.decisions import (
    each_voice,
    probability,
    quality_notes,
    scored_clips,
    speech_quality,
)
from spkframe.library.inputs import AudioInput, PathLike, as_recording, clip_of, is_open_file
from spkframe.library.results import Match
from spkframe.library.thresholds import Rate, checked_rate
from spkframe.plugin.system import System, alternatives, calibrator, pipelines

T = TypeVar("T")


class Recognizer:
    """A system that enrols speakers and scores recordings, exactly as a run of its recipe does.

    Audio is a path, an open file or `(samples, rate)`. No audio or features reach the disk.

    `recipe` is a TOML file, a bundled recipe's name, a dict, a ready-made system's name, or a
    saved `.h5` file whose system is used; by default it is the best ready-made system. `only`
    chooses one of a recipe's systems, and `settings` are as `--set` gives them. `corpus` holds
    other speakers, for a system that learns from them. `trust` lets the steps of a saved file
    open the files that they name.
    """

    _estimator_type = "classifier"  # What scikit-learn before 1.6 reads in place of tags.

    def __init__(
        self,
        recipe: RecipeLike | None = None,
        *,
        only: str | None = None,
        settings: Mapping[str, Any] | None = None,
        corpus: str | Path | Corpus | None = None,
        trust: bool = False,
        jobs: int | None = None,
    ) -> None:
        self.recipe, self.only, self.settings, self.corpus = recipe, only, settings, corpus
        self.trust, self.jobs = trust, jobs
        self._contents: Contents | None = None
        self._cloned = False

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self.get_params().items() if value)
        return f"Recognizer({', '.join(given)})"

    def fit(self, X: Iterable[AudioInput], y: ArrayLike) -> Self:
        """Enrol the recordings `X` under the names `y`, in place of anyone enrolled before."""
        inputs, labels = self._listed(X), np.asarray(y)
        if labels.shape != (len(inputs),) or not inputs:
            raise SpkframeError(
                f"fit needs one name for each recording, but got {labels.size} for {len(inputs)}."
            )
        classes = np.unique(labels).tolist()
        self._contents = None
        with local_workers(self.jobs) as workers:
            contents = self._empty(len(classes), workers, map(as_recording, inputs))
            recordings: dict[str, tuple[StoredRecording, ...]] = {
                str(label): () for label in classes
            }
            found = workers.map(
                partial(_on_clip, partial(_stored_recording, contents)), inputs, "Reading"
            )
            for label, stored in zip(labels.tolist(), found, strict=True):
                recordings[str(label)] += (stored,)
            contents, failures = contents.with_recordings(recordings, workers)
        for name, cause in failures.items():
            raise AudioError(f"'{name}' could not be enrolled: {cause}.")
        self._contents = replace(contents, labels=classes)
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        """[speaker] the enrolled speakers' names, sorted."""
        if self._contents is None or not self._contents.recordings:
            raise AttributeError("Nobody is enrolled. Call fit first.")
        return np.array(self._contents.labels or sorted(self._contents.recordings))

    def decision_function(self, X: Iterable[AudioInput]) -> Floats:
        """[recording, speaker] the system's scores, in the order of `classes_`.

        With two speakers, a copy made by scikit-learn's `clone` gives what its scorers need:
        [recording] the second speaker's score less the first's.
        """
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if self._cloned and scores.shape[1] == 2 else scores

    def predict(self, X: Iterable[AudioInput]) -> NDArray[Any]:
        """[recording] the closest enrolled speaker. To get "unknown" too, use a `Library`."""
        closest = self._scores(X).argmax(axis=1)
        names: NDArray[Any] = self.classes_[closest]
        return names

    def predict_proba(self, X: Iterable[AudioInput]) -> Floats:
        """[recording, speaker] the softmax of the scores.

        These are posteriors, for equal priors and no strangers, only if the system is calibrated.
        """
        from scipy.special import softmax

        posteriors: Floats = softmax(self._scores(X).astype(float), axis=1)
        return posteriors

    def score(self, X: Iterable[AudioInput], y: ArrayLike) -> float:
        """The share of the recordings that `predict` names rightly."""
        return float(np.mean(self.predict(X) == np.asarray(y)))

    def features(self, audio: AudioInput) -> Frames:
        """The frames that reach the model. Of a system made of parts, those of the first part."""
        chain = self.contents.enrolled.test_chains[0]
        return self._each(lambda clip: clip.frames(chain), [audio])[0]

    def embed(self, audio: AudioInput) -> Floats:
        """[dimension] one vector for the recording. The cosine compares two of them."""
        contents = self.contents
        return self._each(lambda clip: vector_of(contents, clip), [audio])[0]

    def compare(self, a: AudioInput, b: AudioInput) -> float:
        """The score of two recordings: the mean of each one's on a model of the other.

        A system that scores the closest voice compares the two voices that are most alike.
        """
        contents = self.contents

        def voices(clip: Clip) -> list[FramesByPipeline]:
            clips = scored_clips(contents, clip.recording, 1)
            return each_voice(lambda each: contents.enrolled.features(each.frames), clips, 1)

        return float(_voice_pair_scores(contents, *self._each(voices, [a, b])).max())

    @property
    def threshold(self) -> float | None:
        """Above which `compare` means one person. None if the system is not calibrated."""
        found = self.contents.thresholds_of(0) if self.contents.calibrated else None
        return None if found is None else found.verify

    @property
    def system(self) -> System:
        """Its steps, with what they have learned."""
        return self.contents.system

    def save(self, path: PathLike) -> None:
        """As a library, which `load`, `Library` and the commands open.

        It replaces only a saved recognizer that has not been changed since.
        """
        file, output = Path(path).expanduser(), Output(path, "a saved recognizer")
        output.check()  # Before a lock is put beside someone's file.
        contents = self.contents
        with storage.locked(file):
            output.check()
            storage.write(file, contents)
            output.record()

    @classmethod
    def load(cls, path: PathLike, *, trust: bool = False) -> Self:
        """A saved recognizer or a library, with its speakers."""
        file = Path(path).expanduser()
        return cls(file, trust=trust).with_contents(storage.read(file, trusted=trust))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(Recognizer).parameters}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            if name not in (valid := self.get_params()):
                raise ValueError(f"A Recognizer has no parameter '{name}'. {suggest(name, valid)}")
            setattr(self, name, value)
        return self if params.keys() <= {"jobs"} else self.with_contents(None)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_clone__(self) -> Self:
        clone = copy.copy(self).with_contents(None)
        clone._cloned = True
        return clone

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags  # type: ignore[import-untyped]

        inputs = InputTags(one_d_array=True, two_d_array=False, string=True)
        return Tags(
            "classifier", TargetTags(required=True), None, ClassifierTags(), input_tags=inputs
        )

    @property
    def contents(self) -> Contents:
        """The fitted system with its speakers, as a library stores it."""
        if self._contents is None:
            with local_workers(self.jobs) as workers:
                self._contents = self._empty(1, workers)
        return self._contents

    def with_contents(self, contents: Contents | None) -> Self:
        self._contents = contents
        return self

    def _empty(
        self, speakers: int, workers: Workers, enrolling: Iterable[Recording] = ()
    ) -> Contents:
        if file := saved_file(self.recipe):
            if self.only is not None or self.settings or self.corpus is not None:
                raise SpkframeError(
                    f"{file}: a saved system is used as it is, so --only, --set and --corpus "
                    "cannot change it. Leave them out, or give a recipe."
                )
            return storage.read(file, trusted=self.trust).with_recordings({}, workers)[0]
        choice = choose(self.recipe, self.only, self.settings)
        return fitted(choice, self.corpus, speakers, workers, enrolling)

    def _scores(self, X: Iterable[AudioInput]) -> Floats:
        """[recording, speaker] in the order of `classes_`."""
        if not hasattr(self, "classes_"):
            raise SpkframeError("Nobody is enrolled. Call fit first.")
        contents = self.contents
        rows = {name: row for row, name in enumerate(contents.recordings)}
        order = [rows[str(label)] for label in self.classes_.tolist()]

        def scores(clip: Clip) -> Floats:
            clips = scored_clips(contents, clip.recording, 1)
            scored = contents.enrolled.scores([contents.enrolled.test(c.frames) for c in clips])
            closest = closest_voice(scored.scores.values, [len(clips)])
            if np.isnan(closest).any():
                raise AudioError(scored.cause)
            return closest[order, 0]

        return np.array(self._each(scores, X), np.float32).reshape(-1, len(order))

    def _listed(self, inputs: Iterable[AudioInput]) -> list[AudioInput]:
        if isinstance(inputs, str | Path) or is_open_file(inputs):
            raise SpkframeError(f"Give a list of recordings, such as [{str(inputs)!r}].")
        if len(shape := getattr(inputs, "shape", ())) < 2:
            return list(inputs)
        if shape[1:] != (1,):
            raise SpkframeError(
                f"Give a list or one column of recordings, not a table of shape {shape}. "
                "Each is a path or a pair (samples, rate)."
            )
        return list(np.asarray(inputs)[:, 0])

    def _each(self, work: Callable[[Clip], T], inputs: Iterable[AudioInput]) -> list[T]:
        listed = self._listed(inputs)
        with local_workers(self.jobs if len(listed) > 1 else 1) as workers:
            return list(workers.map(partial(_on_clip, work), listed, "Listening"))


def saved_file(recipe: RecipeLike | None) -> Path | None:
    """The saved recognizer or library that `recipe` names, if it names one."""
    if isinstance(recipe, str | Path) and h5py.is_hdf5(file := Path(recipe).expanduser()):
        return file
    return None


def _on_clip(work: Callable[[Clip], T], audio: AudioInput) -> T:
    """A clip holds its samples, so each is made only when its turn comes."""
    clip = clip_of(as_recording(audio))
    try:
        return work(clip)
    except AudioError as error:
        raise clip.blamed(error) from None


def _stored_recording(contents: Contents, clip: Clip) -> StoredRecording:
    features, recording = contents.enrolled.features(clip.frames), clip.recording
    whole: Quality = {"seconds": clip.seconds, "bandwidth": recording.info.rate / 2}
    quality = next((each.quality for each in features if each and each.quality), whole)
    return StoredRecording.of(spans_digest((Span(recording),)), quality, features)


def match(
    a: AudioInput,
    b: AudioInput,
    *,
    recognizer: Recognizer | None = None,
    false_accept: Rate | None = None,
) -> Match:
    """With nobody enrolled. Where several people speak, the two closest voices are judged.

    A library's `recognizer` brings its calibration. `false_accept` is the share of pairs of
    recordings with nobody in common that may match.
    """
    recognizer, rate = recognizer or Recognizer(), checked_rate(false_accept)
    contents, step = recognizer.contents, calibrator(recognizer.system)
    if step is None:
        raise SpkframeError(
            f"The system '{contents.name}' gives no likelihood ratios, so it cannot say whether "
            "two recordings match. Choose one that ends in a calibration."
        )

    def measured(clip: Clip) -> tuple[FramesByPipeline, Quality]:
        quality = speech_quality(contents.system, clip)
        return contents.enrolled.features(clip.frames), quality

    def voices(audio: AudioInput) -> list[tuple[FramesByPipeline, Quality]]:
        return each_voice(measured, scored_clips(contents, as_recording(audio), 1), 1)

    with local_workers(recognizer.jobs) as workers:
        in_a, in_b = workers.map(voices, [a, b], "Listening")
    ratios = _voice_pair_scores(contents, [each for each, _ in in_a], [each for each, _ in in_b])
    first, second = divmod(int(ratios.argmax()), len(in_b))
    llr, chances, notes = float(ratios.max()), ratios.size if rate else 1, []
    threshold = contents.pair_threshold([in_a[first][0]], in_b[second][0], chances, rate)
    for _, quality in (in_a[first], in_b[second]):
        notes += [*quality_notes(quality, band_of(quality["bandwidth"])), *step.doubts(1, quality)]
    prior = 1 / (ratios.size + 1)
    notes += ["the closest of several voices"] * (ratios.size > 1)
    return Match(
        llr > threshold,
        llr,
        threshold,
        tuple(dict.fromkeys(notes)),
        (len(in_a), len(in_b)),
        probability([llr], prior),
        prior,
        contents.population or None,
    )


def _voice_pair_scores(
    contents: Contents, first: Sequence[FramesByPipeline], second: Sequence[FramesByPipeline]
) -> Floats:
    """[voice of the first recording, voice of the second]."""
    scores = contents.enrolled.pair_scores([[each] for each in (*first, *second)], strict=True)
    return scores[: len(first), len(first) :]


def vector_of(contents: Contents, clip: Clip) -> Floats:
    """[dimension] the mean of the clip's embeddings. Fused parts are joined, each at length 1."""
    vectors = []
    for pipeline in pipelines(alternatives(contents.system)[0]):
        steps = [step for each in pipeline.frontend if (step := each.for_export()) is not None]
        try:
            frames = clip.frames(
                Chain.of(steps, "test", pipeline.sample_rate, contents.enrolled.seed)
            )
        except AudioError as error:
            raise clip.blamed(error) from None
        if frames.channels.kind != "embedding":
            raise SpkframeError(
                f"The system '{contents.name}' gives {frames.channels.kind}, not embeddings. "
                "Choose another, or leave out --recipe."
            )
        vectors.append(frames.values.mean(axis=0))
    if len(vectors) > 1:
        vectors = [each / np.linalg.norm(each) for each in vectors]
    return np.concatenate(vectors)
