"""Who said what: another program's transcript, with the names of a diarization put to it."""
