"""One system on paths or arrays, in the manner of scikit-learn."""

import copy
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from spkframe._utils.errors import AudioError, SpkframeError, suggest
from spkframe._utils.outputs import Output
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Corpus, Span
from spkframe.data.frames import Frames, Quality
from spkframe.data.recording import Recording
from spkframe.data.voiceprint import Voiceprint, with_added
from spkframe.engine.execution.workers import Workers, local_workers
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.clip import Clip
from spkframe.library.inputs import AudioInput, PathLike, as_recording, is_open_file
from spkframe.library.store import read_people
from spkframe.library.systems.choosing import RecipeLike, choose, fitted
from spkframe.plugin.system import System
from spkframe.voices.hearing import clip_of
from spkframe.voices.pairs import closest_pair
from spkframe.voices.parts import Side
from spkframe.voices.people import People
from spkframe.voices.several_voices import clips_by_voice, closest_voice, for_each_voice
from spkframe.voices.sources import spans_digest
from spkframe.voices.storage.file import LIBRARY, VoiceFile
from spkframe.voices.storage.layout import StoredPeople
from spkframe.voices.system import VoiceSystem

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
        self._people: People | None = None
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
        self._people = None
        with local_workers(self.jobs) as workers:
            system = self._new_system(len(classes), workers, map(as_recording, inputs))
            voiceprints = workers.map(
                partial(_on_clip, partial(_enrolment, system)), inputs, "Reading"
            )
            names = dict(zip(voiceprints, map(str, labels.tolist()), strict=True))
            people, failures = People(system).with_voiceprints(with_added({}, names), workers)
        for name, cause in failures.items():
            raise AudioError(f"'{name}' could not be enrolled: {cause}.")
        self._people = replace(people, labels=classes)
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        """[speaker] the enrolled speakers' names, sorted."""
        if self._people is None or not self._people.names:
            raise AttributeError("Nobody is enrolled. Call fit first.")
        return np.array(self._people.labels or sorted(self._people.names))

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
        chain = self.people.system.first_choice.pipelines[0].chains["whole test"]
        return self._map(lambda clip: clip.frames(chain), [audio])[0]

    def embed(self, audio: AudioInput) -> Floats:
        """[dimension] one vector for the recording. The cosine compares two of them."""
        return self._map(partial(vector_of, self.people.system), [audio])[0]

    def compare(self, a: AudioInput, b: AudioInput) -> float:
        """The score of two recordings: the mean of each one's on a model of the other.

        A system that scores the closest voice compares the two voices that are most alike. If a
        selector matches just a part of one with the other, and that scores higher, it counts.
        """
        people = self.people
        system = people.system

        def side(clip: Clip) -> Side:
            return Side(clip, system.voiceprint(clip, system.purpose_of_a_side))

        def voices(clip: Clip) -> list[Side]:
            return for_each_voice(side, clips_by_voice(people, clip.recording, 1), 1)

        return closest_pair(system, *self._map(voices, [a, b])).score

    @property
    def threshold(self) -> float | None:
        """Above which `compare` means one person. None if the system is not calibrated."""
        return self.people.system.usual_threshold(1)

    @property
    def system(self) -> System:
        """Its steps, with what they have learned."""
        return self.people.system.definition

    def save(self, path: PathLike) -> None:
        """As a library, which `load`, `Library` and the commands open.

        It replaces only a saved recognizer that has not been changed since.
        """
        file, output = (
            VoiceFile(Path(path).expanduser(), LIBRARY),
            Output(path, "a saved recognizer"),
        )
        output.check()  # Before a lock is put beside someone's file.
        document = StoredPeople.of(self.people).pack()
        with file.locked():
            output.check()
            file.write(document)
            output.record()

    @classmethod
    def load(cls, path: PathLike, *, trust: bool = False) -> Self:
        """A saved recognizer or a library, with its speakers."""
        file = Path(path).expanduser()
        return cls(file, trust=trust).with_people(read_people(file, trusted=trust, jobs=None))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(Recognizer).parameters}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            if name not in (valid := self.get_params()):
                raise ValueError(f"A Recognizer has no parameter '{name}'. {suggest(name, valid)}")
            setattr(self, name, value)
        return self if params.keys() <= {"jobs"} else self.with_people(None)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_clone__(self) -> Self:
        clone = copy.copy(self).with_people(None)
        clone._cloned = True
        return clone

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags  # type: ignore[import-untyped]

        inputs = InputTags(one_d_array=True, two_d_array=False, string=True)
        return Tags(
            "classifier", TargetTags(required=True), None, ClassifierTags(), input_tags=inputs
        )

    @property
    def people(self) -> People:
        """The fitted system, with whoever is enrolled."""
        if self._people is None:
            with local_workers(self.jobs) as workers:
                self._people = People(self._new_system(1, workers))
        return self._people

    def with_people(self, people: People | None) -> Self:
        self._people = people
        return self

    def _new_system(
        self, speakers: int, workers: Workers, enrolling: Iterable[Recording] = ()
    ) -> VoiceSystem:
        if file := saved_file(self.recipe):
            if self.only is not None or self.settings or self.corpus is not None:
                raise SpkframeError(
                    f"{file}: a saved system is used as it is, so --only, --set and --corpus "
                    "cannot change it. Leave them out, or give a recipe."
                )
            return read_people(file, trusted=self.trust, jobs=self.jobs).system
        choice = choose(self.recipe, self.only, self.settings or {})
        return fitted(choice, self.corpus, speakers, workers, enrolling)

    def _scores(self, X: Iterable[AudioInput]) -> Floats:
        """[recording, speaker] in the order of `classes_`."""
        if not hasattr(self, "classes_"):
            raise SpkframeError("Nobody is enrolled. Call fit first.")
        people = self.people
        rows = {name: row for row, name in enumerate(people.names)}
        order = [rows[str(label)] for label in self.classes_.tolist()]

        voiceprint = partial(
            people.system.voiceprint, purpose="test", in_use=people.pipelines_in_use
        )

        def scores(clip: Clip) -> Floats:
            tests = for_each_voice(voiceprint, clips_by_voice(people, clip.recording, 1), 1)
            comparison = people.compare(tests)
            closest = closest_voice(comparison.scores, [len(tests)])
            if np.isnan(closest).any():
                raise AudioError(comparison.cause)
            return closest[order, 0]

        return np.array(self._map(scores, X), np.float32).reshape(-1, len(order))

    def _listed(self, inputs: Iterable[AudioInput]) -> list[AudioInput]:
        if isinstance(inputs, str | Path) or is_open_file(inputs):
            raise SpkframeError(f"Give a list of recordings, such as [{str(inputs)!r}].")
        shape = getattr(inputs, "shape", ())
        if len(shape) < 2:
            return list(inputs)
        if shape[1:] != (1,):
            raise SpkframeError(
                f"Give a list or one column of recordings, not a table of shape {shape}. "
                "Each is a path or a pair (samples, rate)."
            )
        return list(np.asarray(inputs)[:, 0])

    def _map(self, work: Callable[[Clip], T], inputs: Iterable[AudioInput]) -> list[T]:
        listed = self._listed(inputs)
        with local_workers(self.jobs if len(listed) > 1 else 1) as workers:
            return list(workers.map(partial(_on_clip, work), listed, "Listening"))


def saved_file(recipe: RecipeLike | None) -> Path | None:
    """The saved recognizer or library that `recipe` names, if it names one."""
    if not isinstance(recipe, str | Path):
        return None
    file = Path(recipe).expanduser()
    return file if h5py.is_hdf5(file) else None


def _on_clip(work: Callable[[Clip], T], audio: AudioInput) -> T:
    """A clip holds its samples, so each is made only when its turn comes."""
    clip = clip_of(as_recording(audio))
    try:
        return work(clip)
    except AudioError as error:
        raise clip.blamed(error) from None


def _enrolment(system: VoiceSystem, clip: Clip) -> Voiceprint:
    """As in a run, there is no check for speech beyond the system's own."""
    voiceprint = system.with_all_features(system.voiceprint(clip, "enroll"))
    measured = [frames.quality for frames in voiceprint.features.values() if frames.quality]
    of_whole: Quality = {"seconds": clip.seconds, "bandwidth": clip.recording.info.rate / 2}
    digest = spans_digest([Span(clip.recording)])
    return replace(voiceprint, quality=measured[0] if measured else of_whole, digests=(digest,))


def vector_of(system: VoiceSystem, clip: Clip) -> Floats:
    """[dimension] the mean of the clip's embeddings. Fused parts are joined, each at length 1."""
    vectors = []
    for pipeline in system.first_choice.quick_pipelines:
        exported = (step.for_export() for step in pipeline.definition.frontend)
        steps = [step for step in exported if step is not None]
        chain = Chain.of(steps, "test", pipeline.definition.sample_rate, system.seed)
        try:
            frames = clip.frames(chain.without_windows())
        except AudioError as error:
            raise clip.blamed(error) from None
        if frames.channels.kind != "embedding":
            raise SpkframeError(
                f"The system '{system.about.name}' gives {frames.channels.kind}, not embeddings. "
                "Choose another, or leave out --recipe."
            )
        vectors.append(frames.values.mean(axis=0))
    if len(vectors) > 1:
        vectors = [vector / np.linalg.norm(vector) for vector in vectors]
    return np.concatenate(vectors)
