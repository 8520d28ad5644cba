import numpy as np

from made_up_embeddings import fitted, frames_of
from spkframe_embedding import Centroid, CohortCosine


def test_it_is_adaptive_s_norm_of_the_cosine():
    rng = np.random.default_rng(0)
    background, models, test = (rng.normal(size=shape) for shape in [(30, 4, 50), (3, 50), (2, 50)])
    scorer = fitted(CohortCosine(top=10), background)
    (blocks,) = scorer.against(Centroid(), [{"vector": vector} for vector in models])(
        [frames_of(test)]
    )

    def cosine(a, b):
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    def standard(score, side):
        nearest = sorted(cosine(side, vectors.mean(axis=0)) for vectors in background)[-10:]
        return (score - np.mean(nearest)) / np.std(nearest)

    mean = test.mean(axis=0)
    expected = [np.mean([standard(cosine(m, mean), side) for side in (m, mean)]) for m in models]
    np.testing.assert_allclose(blocks.values.ravel(), expected, atol=0.03)
