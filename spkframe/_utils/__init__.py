"""Plumbing that knows nothing of speech: errors, files, HDF5, hashing, progress and text."""
