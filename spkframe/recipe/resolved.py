"""Writes a recipe out again, with its overrides and every default that it relied on."""

import tomllib
from collections.abc import Sequence
from dataclasses import MISSING, asdict
from typing import TYPE_CHECKING, Any

import tomli_w

from spkframe.data.options import Configurable
from spkframe.data.trials import Costs
from spkframe.plugin.registry import registry
from spkframe.plugin.steps import FrontStep
from spkframe.recipe.layers import Layers

if TYPE_CHECKING:
    from spkframe.recipe.plan import Condition


def resolved_toml(
    layers: Layers,
    conditions: Sequence["Condition"],
    used: set[str],
    costs: Costs | None,
    **top: Any,
) -> str:
    table = layers.as_table() | top
    if costs is not None:
        table["costs"] = _figures(costs)
    protocols = {type(condition.protocol) for condition in conditions if condition.protocol}
    if len(protocols) == 1:
        table["protocol"] = _defaults(protocols.pop()) | table.get("protocol", {})
    aliases = {key[-2] for layer in layers.all() for key in layer if key[-1] == "step"}
    defaults = table.setdefault("defaults", {})
    for name in sorted(used & registry().entries.keys() - aliases):
        if options := _defaults(registry().entries[name].cls) | defaults.get(name, {}):
            defaults[name] = options
    return tomli_w.dumps(_plain(table))


def with_costs(resolved: str, costs: Costs) -> str:
    """The resolved recipe, with the costs that the run took from its corpus or by default."""
    return tomli_w.dumps(tomllib.loads(resolved) | {"costs": _figures(costs)})


def _figures(costs: Costs) -> dict[str, float]:
    return {name: value for name, value in asdict(costs).items() if value is not None}


def _defaults(cls: type[Configurable]) -> dict[str, Any]:
    common = {each.name: each.default for each in FrontStep.options()}
    return {
        each.name: each.default
        for each in cls.options()
        if each.default not in (MISSING, None, common.get(each.name))
        and not _holds_step(each.default)
    }


def _holds_step(value: object) -> bool:
    items = value if isinstance(value, tuple) else (value,)
    return any(isinstance(item, Configurable) for item in items)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bool | int | float | str):
        return value
    return value.item() if hasattr(value, "item") else str(value).replace("None", "none")
