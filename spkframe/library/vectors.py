"""One vector for a recording, from a system that embeds speech."""

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.data.arrays import Floats
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.clip import Clip
from spkframe.library.contents import Contents
from spkframe.plugin.system import alternatives, pipelines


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
