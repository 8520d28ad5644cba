"""One vector for a recording, from a system that embeds speech."""

from dataclasses import replace

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.data.arrays import Floats
from spkframe.engine.clip import Clip
from spkframe.library.contents import Contents
from spkframe.library.screening import detected, own_detector
from spkframe.plugin.system import alternatives, pipelines


def vector_of(contents: Contents, clip: Clip) -> Floats:
    """[dimension] the mean of the clip's embeddings. Fused parts are joined, each at length 1."""
    enrolled, vectors = contents.enrolled, []
    for pipeline in pipelines(alternatives(contents.system)[0]):
        takes = clip.takes(pipeline.sample_rate)
        if own_detector(pipeline):
            # Vectors must share one space, so narrow audio is not sent on to another part.
            takes = [
                replace(t, audio=replace(t.audio, quality={**t.audio.quality, "bandwidth": np.inf}))
                for t in detected(pipeline, clip, pipeline.sample_rate)
            ]
        try:
            frames = enrolled.test_chains[enrolled.number(pipeline)].from_takes(takes)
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
