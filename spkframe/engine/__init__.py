"""Runs systems on speech: cached, in parallel, and a few minutes of audio at a time."""
