"""Charts of a search for channels, and of stability against likelihood."""

from dataclasses import dataclass

import numpy as np

from spkframe.plugin import (
    Analysis,
    Channels,
    Chart,
    Floats,
    Inspection,
    ScoredTest,
    Series,
    SpkframeError,
    option,
)
from spkframe_selection.channels import ChannelSearch
from spkframe_selection.frames import check_window, deviations

DECILES = 10


@dataclass(frozen=True)
class SelectionCurve(Analysis):
    """Charts a `knockout` or `ascendant` search: the rate at each size, and each channel's rank.

    The rates are those of the tuning speakers, on whom the channels were chosen, so are optimistic.
    """

    name = "selection_curve"

    def charts(self, inspection: Inspection) -> list[Chart]:
        charts = []
        for step, channels in zip(inspection.system.steps, inspection.channels, strict=True):
            if isinstance(step, ChannelSearch):
                charts.append(_rates_chart(step))
                if channels is not None and channels.kind == "filterbank":
                    charts.append(_ranks_chart(step, channels))
        if not charts:
            raise SpkframeError(
                "The analysis 'selection_curve' needs 'knockout' or 'ascendant' in the frontend."
            )
        return charts


def _rates_chart(search: ChannelSearch) -> Chart:
    percents = tuple((100 * search.state["rates"]).tolist())
    return Chart(
        f"The {search.name} search, on the tuning speakers",
        "Channels kept",
        "Identification rate (%)",
        (Series(search.name, tuple(range(1, len(percents) + 1)), percents),),
        caption="The channels were chosen on these tests, so the rates are optimistic.",
    )


def _ranks_chart(search: ChannelSearch, channels: Channels) -> Chart:
    ranking = search.state["ranking"]
    ranks = np.argsort(ranking)  # Of each ranked channel, from the lowest channel up.
    centres = tuple(f"{hz:.0f}" for hz in channels.edges[ranking[ranks]].mean(axis=1))
    return Chart(
        "How long each channel stays",
        "Middle of the channel (Hz)",
        "Sets that include it",
        (Series(search.name, centres, tuple((len(ranks) - ranks).tolist())),),
        style="bars",
        caption="There is one set of each size. The best channel is in all.",
    )


@dataclass(frozen=True)
class StabilityCorrelation(Analysis):
    """Charts the true speaker's frame scores against their stability (Besacier et al., 3.2.1).

    It gives the mean, over tests, of the correlation between a frame's deviation (see `stability`)
    and its score. The system must score single frames.
    """

    name = "stability_correlation"

    window: int = option(5, "Frames in the window; an odd number", minimum=3)

    def check(self) -> None:
        check_window(self.window)

    def charts(self, inspection: Inspection) -> list[Chart]:
        tests = [measures for measures in inspection.map(self._measure) if measures is not None]
        if len(tests) < 2:
            return []
        speakers, correlations, profiles = map(np.array, zip(*tests, strict=True))
        caption = f"The mean correlation of deviation with score is {correlations.mean():+.3f}"
        # One speaker's tests are not independent, so the error is that of a clustered mean.
        totals = np.bincount(speakers, correlations - correlations.mean())
        if (count := len(set(speakers))) > 1:
            error = np.sqrt(np.square(totals).sum() * count / (count - 1)) / len(tests)
            caption += f" ± {1.96 * error:.3f} (95%, by speaker)"
        deciles = tuple(range(1, DECILES + 1))
        return [
            Chart(
                "Stability and likelihood",
                "Decile of deviation within the test (1 is the most stable)",
                "True speaker's score, less its mean",
                (Series("mean", deciles, tuple(profiles.mean(axis=0).tolist())),),
                caption=f"{caption}, over {len(tests)} tests.",
            )
        ]

    def _measure(self, test: ScoredTest) -> tuple[int, float, Floats] | None:
        """The speaker, the correlation, and the mean score in each decile of deviation."""
        if test.raw.values.shape[2] != len(test.frames):
            raise SpkframeError(
                "The analysis 'stability_correlation' needs a score for each frame. "
                'Set scorer = "likelihood", with segments of one frame.'
            )
        if test.target is None or len(test.frames) < DECILES:
            return None
        deviation = deviations(test.frames, self.window)
        scores = test.raw.values[test.target].mean(axis=0, dtype=np.float64)
        if not (np.ptp(deviation) and np.ptp(scores)):
            return None
        deciles = np.array_split(scores[np.argsort(deviation)] - scores.mean(), DECILES)
        correlation = float(np.corrcoef(deviation, scores)[0, 1])
        return test.target, correlation, np.array([decile.mean() for decile in deciles])
