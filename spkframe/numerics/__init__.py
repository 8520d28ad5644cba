"""Numerical code that several families of methods share. Importing it loads only numpy."""

from spkframe.data.arrays import even_step, runs
from spkframe.data.intervals import merged
from spkframe.numerics.codebooks import CodebookScorer, binary_split, kmeans, nearest
from spkframe.numerics.em import (
    Statistics,
    fit_mixture,
    fit_mixtures,
    maximize,
    posteriors,
    statistics,
)
from spkframe.numerics.embeddings import chunks_by_take, embed_chunks, unit, with_windows
from spkframe.numerics.gaussians import LARGEST_FLOAT32_TERM, Mixture, expand, ridge, upper_triangle
from spkframe.numerics.logistic import fit_logistic
from spkframe.numerics.margins import identification_margins
from spkframe.numerics.scoring import MixtureScorer
from spkframe.numerics.spectra import (
    Framing,
    Spacing,
    Window,
    dct_matrix,
    frequency_points,
    log_band_powers,
    triangular_filters,
)

__all__ = [
    "LARGEST_FLOAT32_TERM",
    "CodebookScorer",
    "Framing",
    "Mixture",
    "MixtureScorer",
    "Spacing",
    "Statistics",
    "Window",
    "binary_split",
    "chunks_by_take",
    "dct_matrix",
    "embed_chunks",
    "even_step",
    "expand",
    "fit_logistic",
    "fit_mixture",
    "fit_mixtures",
    "frequency_points",
    "identification_margins",
    "kmeans",
    "log_band_powers",
    "maximize",
    "merged",
    "nearest",
    "posteriors",
    "ridge",
    "runs",
    "statistics",
    "triangular_filters",
    "unit",
    "upper_triangle",
    "with_windows",
]
