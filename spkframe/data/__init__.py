"""The records that every layer passes around: arrays, frames, scores, recordings and corpora."""
