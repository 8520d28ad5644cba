"""Which of the plugins' decoders a file goes to."""

from functools import lru_cache
from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe.plugin.reader import Reader
from spkframe.plugin.registry import registry


def is_audio(path: str | Path) -> bool:
    """Whether the name is a recording's. Hidden files, such as macOS's `._a.wav`, are not audio."""
    path = Path(path)
    return not path.name.startswith(".") and path.suffix.lower() in _installed()[0]


def readers_for(path: Path) -> list[Reader]:
    """The readers to try in turn, starting with the one that lists the file's suffix."""
    by_suffix, by_content = _installed()
    first = by_suffix.get(path.suffix.lower())
    if first and not first.by_content:
        return [first]
    return sorted(by_content, key=lambda reader: reader is not first)


def _installed() -> tuple[dict[str, Reader], list[Reader]]:
    classes: list[type] = [entry.cls for entry in registry().entries.values()]
    return _readers_among(tuple(classes))


@lru_cache(maxsize=1)
def _readers_among(classes: tuple[type, ...]) -> tuple[dict[str, Reader], list[Reader]]:
    """Keyed by the classes themselves, so that a late or reloaded plugin is seen."""
    readers = [cls() for cls in classes if issubclass(cls, Reader)]
    by_content = [reader for reader in readers if reader.by_content]
    owners: dict[str, Reader] = {}
    for reader in readers:
        for suffix in () if reader.by_content else map(str.lower, reader.suffixes):
            if owners.setdefault(suffix, reader) is not reader:
                raise SpkframeError(
                    f"The readers '{owners[suffix].name}' and '{reader.name}' both take {suffix} "
                    "files. Uninstall one of the two plugins."
                )
    usual = {suffix.lower(): reader for reader in by_content for suffix in reader.suffixes}
    return usual | owners, by_content
