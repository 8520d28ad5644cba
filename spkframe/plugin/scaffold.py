"""Writes the folder of a new plugin."""

import re
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from spkframe._utils.errors import SpkframeError, suggest
from spkframe.plugin.recipe_keys import RESERVED_NAMES
from spkframe.plugin.registry import registry

KINDS = (
    "frontend",
    "embedding",
    "selector",
    "model",
    "scorer",
    "normalizer",
    "segmenter",
    "clusterer",
)


def new_plugin(name: str | Path, kind: str = "model") -> Path:
    """Create the folder `name`, with a package that holds one working step, a recipe and tests.

    `kind` is frontend, embedding, selector, model, scorer, normalizer, segmenter or clusterer.
    """
    if kind not in KINDS:
        raise SpkframeError(f"'{kind}' is not a kind of step. {suggest(kind, KINDS)}")
    folder = Path(name)
    step = re.sub(r"^spkframe_", "", folder.name.lower().replace("-", "_"))
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", step):
        raise SpkframeError(
            f"'{folder.name}' cannot name a plugin. Start with a letter, and use only letters "
            "from a to z, digits, - and _."
        )
    package = f"spkframe_{step}"
    if step in RESERVED_NAMES or step in registry().entries or find_spec(package):
        raise SpkframeError(f"The name '{step}' is taken by spkframe or a plugin. Choose another.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SpkframeError(f"{folder}: this already exists. Choose another name.")

    # The example recipe names methods, so its template lives with the bundled recipes.
    loader = FileSystemLoader([Path(__file__).parent / "templates", str(files("spkframe_recipes"))])
    templates = Environment(loader=loader, undefined=StrictUndefined, keep_trailing_newline=True)
    class_name = step.title().replace("_", "").removesuffix(kind.title()) + kind.title()
    for template, target in {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "new_plugin.toml": "recipe.toml",
        f"{kind}.py": f"{package}/__init__.py",
        "test.py": f"tests/test_{step}.py",
    }.items():
        text = templates.get_template(f"{template}.jinja").render(
            step=step, kind=kind, package=package, class_name=class_name
        )
        (folder / target).parent.mkdir(parents=True, exist_ok=True)
        (folder / target).write_text(text, encoding="utf-8")
    return folder
