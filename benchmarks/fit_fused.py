"""Builds the ready-made system `everyday_fused`, and checks it on each corpus left out.

    python benchmarks/fit_fused.py $SPEECH FOLDER [--out SYSTEM.h5]

It runs the recipe `everyday_fused`: the wide band on damaged speech, and the narrow one on
simulated calls. That speech and its embeddings are kept in FOLDER. It takes about 15 minutes.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from damaged_corpus import HARSH, SITUATIONS, write_corpus
from people import DOMAINS

import spkframe
from spkframe.corpora import load_corpus
from spkframe.data.decision import decide
from spkframe.engine.execution.store import open_cache
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.driver import Driver
from spkframe.engine.pipeline.libraries import dealt, divided, made_up, trials_of
from spkframe.engine.pipeline.speech import ShardedSplit
from spkframe.metrics import cllr, min_cllr
from spkframe.plugin import LibraryTrials
from spkframe.plugin.system import Fusion, System
from spkframe.recipe.stored import save_system
from spkframe.runs.given import given_split
from spkframe.runs.systems import read_system

CREDIT = (
    "Statistics of LibriSpeech (Panayotov et al., 2015) and speechocean762 (Zhang et al., 2021), "
    "both CC BY 4.0. Its calibration also learned from Carnegie Mellon University's AN4."
)
ENROLLED, DEALS = 20, 30
ROWS = {
    "wide": {"": ("usual", ["none"]), ", damaged": ("usual", HARSH)},
    "narrow": {
        ", tests are calls": ("tests are calls", ["call"]),
        ", all as calls": ("calls", ["call"]),
    },
}
"""The situation of each, and the damage in its tests."""


def fitted(corpus: spkframe.Corpus, names: list[str], folder: Path) -> list[System]:
    """These systems of the recipe, as it fits them on the corpus."""
    run = folder / "run"
    spkframe.run_recipe("everyday_fused", corpus, only=names, out=run, cache=folder / "cache")
    return [read_system(run, name)[0].definition for name in names]


def libraries(
    system: System, corpus: spkframe.Corpus, domain: str, band: str, driver: Driver
) -> Iterator[list[LibraryTrials]]:
    """For each of the band's rows, many libraries of the domain's speakers."""
    rng = np.random.default_rng(0)
    split = ShardedSplit(given_split(corpus, rng, tuning=True)).tuning
    first, last = divided(system)
    (scored,) = driver.evaluate([replace(system, normalizers=first)], split)
    damage_of = {spoken.name: spoken.columns["damage"] for spoken in corpus.utterances}
    damages = [damage_of[test] for test in split.trials.tests]
    model_groups, test_groups = map(np.array, split.groups)
    for situation, kinds in ROWS[band].values():
        group = f"{domain}: {situation}"
        is_tested = (test_groups == group) & np.isin(damages, kinds)
        groups = model_groups, np.where(is_tested, group, "")
        choices = [choice for _ in range(DEALS) for choice in dealt(groups, [ENROLLED], rng)]
        yield [
            trials_of(made, split.trials.target, last) for made in made_up(scored.scores, choices)
        ]


def figures(system: System, trials: list[LibraryTrials]) -> str:
    """% named rightly, % of strangers named, and Cllr."""
    rules = [system.normalizers[-1]] * ENROLLED
    right, named, ratios, labels = [], [], [], []
    for library in trials:
        values = library.scores.values
        for of_test, is_own in zip(values.T, library.targets.T, strict=True):
            decision = decide(of_test, rules[: len(values)], candidates=ENROLLED)
            if is_own.any():
                right.append(decision.accepted and is_own[decision.row])
            else:
                named.append(decision.accepted)
        ratios.append(values[library.targets | library.strangers])
        labels.append(library.targets[library.targets | library.strangers])
    pooled = np.concatenate(ratios), np.concatenate(labels)
    costs = f"{cllr(*pooled):.2f} ({min_cllr(*pooled):.2f})"
    return f"{100 * np.mean(right):.0f} | {100 * np.mean(named):.1f} | {costs}"


def check_left_out(corpus: spkframe.Corpus, band: str, folder: Path) -> None:
    for domain in DOMAINS:
        kept = [spoken for spoken in corpus.utterances if domain not in (spoken.group or "")]
        systems = fitted(
            replace(corpus, utterances=tuple(kept)), [band, f"{band}_campplus"], folder
        )
        with open_cache(folder / "cache") as store, local_workers() as workers:
            driver = Driver(store, workers)
            columns = [
                [figures(system, row) for row in libraries(system, corpus, domain, band, driver)]
                for system in systems
            ]
        for row, *cells in zip(ROWS[band], *columns, strict=True):
            print(f"| {domain}{row} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("folder", type=Path, help="Delete it when the damage has changed")
    parser.add_argument("--out", type=Path, help="Save the system. Without it, none is written")
    arguments = parser.parse_args()
    folder = arguments.folder
    corpora = {
        band: load_corpus(write_corpus(arguments.speech, band, folder)) for band in SITUATIONS
    }
    if arguments.out:
        parts = [fitted(corpus, [band], folder)[0] for band, corpus in corpora.items()]
        save_system(arguments.out, Fusion(tuple(parts), fallback=True, voices="closest"), CREDIT)
    titles = "Named rightly, % | Strangers named, % | Cllr (minCllr)"
    print(f"| Left out | Both networks: {titles} | CAM++ alone: {titles} |\n" + "| --- " * 7 + "|")
    for band, corpus in corpora.items():
        check_left_out(corpus, band, folder)


if __name__ == "__main__":
    main()
