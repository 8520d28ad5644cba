"""Finds a recipe's file, and reads its TOML."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path, PurePath
from typing import Any

from spkframe._utils.errors import SpkframeError, suggest

MAX_BYTES = 1_000_000


def bundled_recipes() -> dict[str, Path]:
    folder = Path(str(files("spkframe_recipes")))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find(recipe: str | Path) -> Path:
    """A file, a bundled recipe (`NAME`, `NAME.toml`, `recipes/NAME.toml`), or a run's own."""
    path, bundled = Path(recipe).expanduser(), bundled_recipes()
    if path.is_file():
        return path
    name = path.name.removesuffix(".toml")
    if name not in bundled and (path / "recipe.toml").is_file():
        return path / "recipe.toml"
    if path.parent not in (Path(), Path("recipes")):
        raise SpkframeError(f"{recipe}: there is no such recipe file. Check the path.")
    if name not in bundled:
        raise SpkframeError(
            f"{recipe}: there is no such file or bundled recipe. {suggest(name, bundled)}"
        )
    return bundled[name]


def read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise SpkframeError(f"{path}: a recipe is a TOML file of at most 1 MB. Check the path.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise SpkframeError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise SpkframeError(
            f"{path}: this is not valid TOML: {error}. Text goes in straight quotes, decimals "
            "take a point, true and false are lower case, and comments start with #."
        ) from error


def plain(value: Any) -> Any:
    """Python values as TOML would give them: text keys, lists, and no numpy numbers or paths."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, PurePath):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else value


def parse_value(text: str) -> Any:
    """The right side of `--set KEY=VALUE`: TOML, or else plain text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        # A shell removes the quotes of ["a", "b"].
        if text.startswith("[") and text.endswith("]") and "[" not in text[1:]:
            return [parse_value(item.strip()) for item in text[1:-1].split(",")]
        return text
