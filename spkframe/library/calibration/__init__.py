"""Fitting a library's decisions to its user's own people."""
