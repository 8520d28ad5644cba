"""Who speaks in a trial list, which only says which pairs are the same person."""

import numpy as np

from spkframe.lists.pairs import Pairs


def infer_speakers(pairs: Pairs) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The speakers of the models and of the tests.

    VoxCeleb and Kaldi names start with the speaker, which is believed if it explains every answer.
    It also groups the tests of people who were never enrolled, which nothing else can.
    """
    names = (*pairs.models, *pairs.tests)
    first_test = len(pairs.models)
    for separator in "/-_":
        speakers = tuple(name.partition(separator)[0] for name in names)
        number_of = {speaker: at for at, speaker in enumerate(speakers)}
        numbers = np.array([number_of[speaker] for speaker in speakers], np.int32)
        if np.array_equal(numbers[pairs.model] == numbers[first_test:][pairs.test], pairs.label):
            break
    else:
        speakers = _linked_by_targets(pairs, names)
    return speakers[:first_test], speakers[first_test:]


def _linked_by_targets(pairs: Pairs, names: tuple[str, ...]) -> tuple[str, ...]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first_test = len(pairs.models)
    models = {name: at for at, name in enumerate(pairs.models)}
    # A file may be both a model and a test. Bare numbers on the two sides are unrelated.
    both = [
        (models[name], first_test + at)
        for at, name in enumerate(pairs.tests)
        if name in models and not name.isdigit()
    ]
    targets = np.stack([pairs.model[pairs.label], first_test + pairs.test[pairs.label]])
    links = np.concatenate([targets, np.array(both, np.int32).reshape(-1, 2).T], axis=1)
    graph = coo_array((np.ones(links.shape[1]), (links[0], links[1])), shape=(len(names),) * 2)
    groups = connected_components(graph, directed=False)[1]
    leaders = np.unique(groups, return_index=True)[1][groups]
    return tuple(names[at] if at < first_test else f"speaker of {names[at]}" for at in leaders)
