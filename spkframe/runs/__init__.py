"""A recipe on a corpus: splits, trials, results and the run's folder."""
