"""A run's folder. It only ever replaces files that spkframe wrote, and that are unchanged since."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from filelock import FileLock

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import check_can_be_folder, file_name, replacing
from spkframe._utils.hashing import file_digest
from spkframe.lists import write_scores, write_trials
from spkframe.report import Report
from spkframe.runs.runfile import RUN_FILE, write_run_file

OWN = ".spkframe"
"""Holds the list of our files with their digests, a lock, and files that are being written."""
ALWAYS_WRITTEN = (RUN_FILE, "recipe.toml", "versions.json", "metrics.json", "report.html")


def score_file(condition: str, system: str) -> str:
    return f"scores/{file_name(condition)}/{file_name(system)}.txt"


def check_writable(folder: Path, names: Iterable[str]) -> None:
    """Refuse if a file by one of these names is someone else's."""
    check_can_be_folder(folder, "--out")
    ours = _written(folder)
    for name in (*ALWAYS_WRITTEN, *names):
        path = folder / name
        between = [folder / parent for parent in PurePosixPath(name).parents[:-1]]
        blocked = [each for each in between if each.is_symlink() or each.is_file()]
        if (path.exists() or path.is_symlink()) and not _is_ours(folder, name, ours):
            blocked.append(path)
        if blocked:
            raise SpkframeError(
                f"{blocked[0]}: spkframe did not write this, or it was edited since, so the run "
                "will not replace it. Choose another --out, or move it away."
            )


def write_run(report: Report, folder: Path) -> list[str]:
    """Gives the score files of an earlier run that this one does not have, and so removed.

    All files are written aside first, so a full disk or a crash leaves an earlier run whole.
    """
    staging = folder / OWN / "staging"
    if (folder / OWN).is_symlink():
        raise SpkframeError(f"{folder / OWN}: this is a link. Remove it, or choose another --out.")
    staging.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / OWN / "lock"):
        shutil.rmtree(staging, ignore_errors=True)
        try:
            digests = {}
            for name, write in _contents(report, folder):
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                write(staging / name)
                digests[name] = file_digest(staging / name)
            check_writable(folder, digests)
            gone = _written(folder).keys() - digests.keys()
            _swap_in(folder, staging, digests)
            return sorted(name for name in gone if name.startswith("scores/"))
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _contents(report: Report, folder: Path) -> Iterator[tuple[str, Callable[[Path], object]]]:
    experiment = report.experiment
    for result in experiment.results:
        write = partial(write_scores, trials=result.trials, scores=result.scores)
        yield score_file(result.condition, result.system), write
    for condition, trials in {each.condition: each.trials for each in experiment.results}.items():
        yield f"trials/{file_name(condition)}.txt", partial(write_trials, trials=trials)
    versions = json.dumps(experiment.versions, indent=2) + "\n"
    texts = [("recipe.toml", experiment.recipe), ("versions.json", versions)]
    for name, text in texts:
        yield name, partial(Path.write_text, data=text, encoding="utf-8", errors="backslashreplace")
    for name, data in report.files(folder):
        yield name, partial(Path.write_bytes, data=data)
    yield RUN_FILE, partial(write_run_file, experiment)


def _swap_in(folder: Path, staging: Path, digests: dict[str, str]) -> None:
    before = _written(folder)
    # Until the last file has moved, the old and the new contents are both ours.
    both = {name: [*before.get(name, []), digest] for name, digest in digests.items()}
    _record(folder, before | both)
    for name in digests:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(folder / name)
    for name in before.keys() - digests.keys():
        if _is_ours(folder, name, before):
            (folder / name).unlink()
            if not any((folder / name).parent.iterdir()):
                (folder / name).parent.rmdir()
    _record(folder, {name: [digest] for name, digest in digests.items()})


def _record(folder: Path, digests: dict[str, list[str]]) -> None:
    with replacing(folder / OWN / "files.json") as path:
        path.write_text(json.dumps(digests, indent=1), encoding="utf-8")


def _written(folder: Path) -> dict[str, list[str]]:
    """The digests that each of our files may have. A damaged list claims no file."""
    try:
        listed = json.loads((folder / OWN / "files.json").read_bytes())
        return {str(name): list(digests) for name, digests in listed.items()}
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return {}


def _is_ours(folder: Path, name: str, ours: dict[str, list[str]]) -> bool:
    path = folder / name
    inside = path.resolve() == folder.resolve() / name and path.resolve().is_relative_to(
        folder.resolve()
    )
    return inside and path.is_file() and file_digest(path) in ours.get(name, [])
