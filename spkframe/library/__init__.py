"""Recognising people: a file of voices, and what can be asked of a recording."""
