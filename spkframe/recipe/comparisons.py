"""A recipe's `compare`: the pairs of systems that it is about."""

from collections.abc import Set

from spkframe._utils.errors import suggest
from spkframe.data.results import Pair
from spkframe.recipe.builder import convert
from spkframe.recipe.layers import Layers, Setting


def declared_pairs(layers: Layers) -> tuple[Pair, ...]:
    setting = layers.top.get(("compare",))
    if setting is None:
        return ()
    listed = setting.value if isinstance(setting.value, list | tuple) else [setting.value]
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in listed):
        setting.refuse('expected pairs of systems, such as compare = [["a", "b"], ["a", "c"]]')
    pairs: tuple[Pair, ...] = convert(setting, tuple[Pair, ...])
    for index, (first, second) in enumerate(pairs):
        if first == second:
            setting.refuse(f"'{first}' is compared with itself. Name two systems.")
        if {first, second} in map(set, pairs[:index]):
            setting.refuse(f"'{first}' and '{second}' are compared twice. Keep one pair.")
    return pairs


def pairs_in_table(layers: Layers, rows: Set[str], unavailable: Set[str]) -> tuple[Pair, ...]:
    """Refuses a name that no row has, unless `--set` may have changed that system's rows.

    The `unavailable` families could not be built, so the names of their rows are unknown.
    """
    pairs = declared_pairs(layers)
    names = dict.fromkeys(name for pair in pairs for name in pair)
    absent = [name for name in names if name not in rows and _family(name) not in unavailable]
    for name in absent:
        setting = layers.top["compare",]
        if setting.is_override or not layers.overrides or _family(name) not in layers.systems:
            _refuse(setting, name, rows, is_system=_family(name) in layers.systems)
    return tuple(pair for pair in pairs if set(pair).isdisjoint(absent))


def _family(name: str) -> str:
    return name.partition("[")[0]


def _refuse(setting: Setting, name: str, rows: Set[str], *, is_system: bool) -> None:
    if not is_system:
        setting.refuse(f"there is no system '{name}'. {suggest(name, rows)}")
    if points := sorted(row for row in rows if _family(row) == _family(name)):
        setting.refuse(f"the table has no row '{name}'. Name a row, such as '{points[0]}'.")
    setting.refuse(f"'{name}' has report = false, so it has no figures to compare.")
