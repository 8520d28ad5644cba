"""The contract is documented, and means the same for every step."""

import csv
import re
from dataclasses import dataclass, fields
from pathlib import Path

import pytest

from core_support import cli
from spkframe import plugin
from spkframe.plugin import Model, ModelWrapper, Scorer, hookspecs
from spkframe.plugin.registry import HOOKS, Registration, registry, usual_scorer, usual_step
from spkframe.plugin.system import OUTER_STEPS, OuterSettings
from spkframe.recipe import load_recipe
from spkframe.testing.fixtures import PlainModel, PlainScorer

PAGE = (Path(__file__).parents[2] / "docs/reference/hooks.md").read_text(encoding="utf-8")


def subclass(base, **members):
    return dataclass(frozen=True)(type("Mine", (base,), {"name": "mine", **members}))


def test_every_exported_name_and_hook_is_documented():
    documented = set(re.findall(r"`(\w+)[`(.]", PAGE))
    assert {*plugin.__all__, *HOOKS.values()} - documented == set()
    for hook in HOOKS.values():
        text = getattr(hookspecs, hook).__doc__
        assert all(word in text for word in ("Implement:", "Called:", "Named:")), hook


def test_each_outer_step_has_a_field_and_a_hook():
    assert [declared.name for declared in fields(OuterSettings)] == ["voices", *OUTER_STEPS]
    for kind, base in OUTER_STEPS.items():
        assert hasattr(hookspecs, HOOKS[kind])
        assert isinstance(usual_step(base, networks=False), base)


def test_every_base_class_says_what_is_required_and_optional():
    bases = (plugin.Step, plugin.Analysis, plugin.Protocol, plugin.CorpusFormat)
    for cls in (getattr(plugin, name) for name in plugin.__all__):
        if isinstance(cls, type) and issubclass(cls, bases):
            assert "Required:" in cls.__doc__ and "Optional" in cls.__doc__, cls


@pytest.mark.parametrize("declared", ["tones", ("tones",), lambda self: {"tones"}])
def test_needs_and_gives_are_a_word_several_words_or_a_method(declared):
    model = subclass(PlainModel, needs=declared, gives=declared)()
    for step in (model, ModelWrapper(model=model)):
        assert step.input_kinds() == step.output_kinds() == {"tones"}
        assert step.accepts({"tones", "cepstra"}) and not step.accepts({"t"})


def test_a_wrapper_passes_on_every_member_of_a_model():
    members = {name for name in vars(Model) if not name.startswith("_")}
    assert members - set(vars(ModelWrapper)) == {"kind", "log_likelihood"}


def test_a_plugins_default_scorer_displaces_no_bundled_one(monkeypatch):
    scorer = subclass(PlainScorer, default=True, needs=("frame_scores", "tones"))
    monkeypatch.setitem(registry().entries, "mine", Registration(scorer, "elsewhere"))
    assert load_recipe("vqgmm_nist").conditions
    assert usual_scorer(registry().subclasses(Model)["vqgmm"]()) == "likelihood"
    assert usual_scorer(PlainModel()) == "likelihood"
    assert (
        registry().subclasses(Scorer)[usual_scorer(subclass(PlainModel, gives="tones")())] is scorer
    )


def test_steps_are_listed_as_csv():
    rows = {row["name"]: row for row in csv.DictReader(cli("plugins", "--csv").stdout.splitlines())}
    assert rows["gmm"]["kind"] == "model" and "components=64" in rows["gmm"]["options"]
