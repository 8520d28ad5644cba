"""Edits of who speaks when, which are the same for an archive and for a file of turns."""
