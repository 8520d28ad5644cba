"""The voices in a recording."""
