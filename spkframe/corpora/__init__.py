"""Finding speech: from what follows `--corpus` to a checked list of utterances."""

from spkframe.corpora.loading import describe_corpus, load_corpus

__all__ = ["describe_corpus", "load_corpus"]
