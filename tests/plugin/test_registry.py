import os
import sys
from dataclasses import dataclass, make_dataclass
from types import SimpleNamespace

import pytest

from core_support import cli
from spkframe import SpkframeError
from spkframe.plugin import Model, Scorer, hookimpl, option
from spkframe.plugin.registry import Registry, check_class, register_step
from spkframe.testing import ConformanceError, check_step
from spkframe_diarization import Windows


@dataclass(frozen=True)
class Good(Model):
    name = "good"

    def enroll(self, frames, rng):
        return {}


class Undecorated(Good):
    name = "undecorated"


@dataclass(frozen=True)
class Unfinished(Model):
    name = "unfinished"


@dataclass(frozen=True)
class Reserved(Good):
    name = "sweep"


def plugin(*classes, hook="register_models"):
    class Module(SimpleNamespace):
        __hash__ = object.__hash__

    return lambda: Module(**{hook: hookimpl(lambda: classes)})


@pytest.mark.parametrize(
    ("load", "cause"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: sys.exit(3), "SystemExit"),
        (plugin(Good, Undecorated), "@dataclass"),
        (plugin(Unfinished), "does not implement enroll"),
        (plugin(Reserved), "name must be"),
        (lambda: pytest, "registers nothing"),
        (plugin(Good()), "must return classes"),
        (plugin(Good, hook="register_scorers"), "kind 'scorer'"),
        (plugin(Good, hook="register_modles"), "register_modles"),
    ],
)
def test_a_broken_plugin_is_named_and_adds_nothing(load, cause):
    registry = Registry()
    registry.add("broken", load)
    registry.add("working", plugin(Good))
    assert cause in registry.broken["broken"]
    assert registry.subclasses(Model) == {"good": Good}
    assert registry.subclasses(Scorer) == {}


def with_option(base, name, default):
    declared = (name, type(default), option(default, "Help"))
    members = {"name": "mine"}
    cls = make_dataclass("Mine", [declared], bases=(base,), namespace=members, frozen=True)
    cls.__module__ = __name__
    return cls


@pytest.mark.parametrize(
    ("name", "default"),
    [
        *[(name, "a") for name in ("kind", "name", "state", "step", "apply_to")],
        *[(name, 2) for name in ("bands", "fit", "check", "options", "enabled", "gives")],
        ("former_names", ("a",)),
    ],
)
def test_an_option_that_hides_what_the_core_needs_is_named(name, default):
    cls, message = with_option(Good, name, default), f"Mine has an option called '{name}'"
    registry = Registry()
    registry.add("broken", plugin(cls))
    assert message in registry.broken["broken"] and "Rename" in registry.broken["broken"]
    with pytest.raises(TypeError, match=message):
        register_step(cls)
    with pytest.raises((ConformanceError, TypeError), match=message):
        check_step(cls())


def test_a_name_clashes_only_where_it_means_something():
    for name, default in {
        "priority": 3,
        "register": "low",
        "enabled": False,
        "needs": "cepstra",
    }.items():
        check_class(with_option(Good, name, default))
    with pytest.raises(TypeError, match="option called 'priority'"):
        check_class(with_option(Windows, "priority", 3))


def test_two_plugins_with_one_step_name_are_an_error():
    registry = Registry()
    registry.add("first", plugin(Good))
    with pytest.raises(SpkframeError, match="'first' and 'second' both register 'good'"):
        registry.add("second", plugin(Good))


def test_a_broken_entry_point_is_reported_and_the_rest_work(tmp_path):
    metadata = tmp_path / "shaky-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: shaky\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[spkframe]\nshaky = no_such_module\n")
    result = cli("plugins", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert result.returncode == 0
    assert "'shaky'" in result.stderr and "no_such_module" in result.stderr
    assert "vqgmm" in result.stdout
