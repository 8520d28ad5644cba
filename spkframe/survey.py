"""What a corpus holds, and everything that is wrong with it."""

from spkframe.corpora.survey import Part, Survey, survey

__all__ = ["Part", "Survey", "survey"]
