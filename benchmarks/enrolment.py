"""How many of a speaker's own files `enroll` refuses, and how many of someone else's.

    python benchmarks/enrolment.py $SPEECH [--system everyday]

Each speaker has up to 14 files, from all of their sessions. They are enrolled twice: as one folder
with a stranger's file in it, and by adding the rest and that file to their first four.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from people import MEASURED_IN_OCEAN, audio_files
from spliced import CORPORA, readers

from spkframe import Library

MOST_FILES, FIRST_FILES = 14, 4


def spread_files(speaker: Path) -> list[Path]:
    files = audio_files(speaker)
    return [
        files[index] for index in np.unique(np.linspace(0, len(files) - 1, MOST_FILES, dtype=int))
    ]


def refusals(system: str, first: list[Path], added: list[Path], stranger: Path) -> Counter[str]:
    library = Library(recipe=system)
    if first:
        library.enroll("speaker", *first, force=True)
    errors = library.enroll("speaker", *added, stranger).errors
    counts = Counter(files=len(added), strangers=1)
    for error in errors:
        if error.startswith(str(stranger)):
            counts["strangers refused"] += 1
        else:
            counts["as someone else" if "--force" in error else "as no speech"] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--system", default="everyday_fused")
    options = parser.parse_args()
    print("| Corpus | Enrolled | Own files | Someone else | No speech | Strangers refused |")
    print("| --- | --- | --- | --- | --- | --- |")
    for corpus in CORPORA:
        folders = readers(options.speech, corpus)[:MEASURED_IN_OCEAN]
        speakers = [spread_files(folder) for folder in folders]
        for how, first in {"As a folder": 0, "Added later": FIRST_FILES}.items():
            total: Counter[str] = Counter()
            for files, other in zip(speakers, [*speakers[1:], speakers[0]], strict=True):
                total += refusals(options.system, files[:first], files[first:], other[0])
            print(
                f"| {corpus} | {how} | {total['files']} | {total['as someone else']} | "
                f"{total['as no speech']} | {total['strangers refused']} of {total['strangers']} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
