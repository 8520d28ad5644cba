import time
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core_support import RECIPE, write_recipe
from spkframe import SpkframeError
from spkframe.engine.execution.keys import system_key
from spkframe.plugin.recipe_keys import SECTIONS, SYSTEM_KEYS, TOP_KEYS, TOP_TABLES
from spkframe.recipe import bundled_recipes, load_recipe
from spkframe.recipe.layers import parse_value


def load(text, settings=None, only=()):
    return load_recipe(tomllib.loads(text), settings, only)


def systems(recipe, condition=0):
    return {entry.name: entry.system for entry in recipe.conditions[condition].entries}


def fingerprint(recipe):
    return [
        (
            condition.name,
            condition.protocol,
            [(entry.name, system_key(entry.system)) for entry in condition.entries],
        )
        for condition in recipe.conditions
    ]


def test_an_option_that_python_sets_to_none_stays_so_in_the_resolved_recipe():
    recipe = load(RECIPE, {"protocol": {"name": "nist96", "max_tests": None}})
    assert load(recipe.resolved).conditions[0].protocol.max_tests is None


def test_a_mistake_in_a_recipe_file_starts_with_its_path(put):
    path = put("r.toml", RECIPE + "[condition.a]")
    with pytest.raises(SpkframeError) as refusal:
        load_recipe(path)
    assert str(refusal.value).startswith(f"{path}: condition")


def test_later_layers_win():
    text = RECIPE + "gmm.components = 3\n[conditions.a]\n[conditions.b]\ngmm.components = 4"
    for settings_, expected in [
        ({}, [2, 3, 4, 4]),
        ({"gmm.components": 9}, [9, 9, 9, 9]),
        ({"systems.plain.gmm.components": 9}, [9, 3, 4, 4]),
        ({"conditions.a.gmm": {"components": 9}}, [9, 9, 4, 4]),
    ]:
        recipe = load(text, settings_)
        sizes = [s.model.components for c in range(2) for s in systems(recipe, c).values()]
        assert sizes == expected


def test_sweeps_multiply_and_skip_systems_without_the_step():
    sweep = 'sweep = { top_n.n = [1, 2], "mfcc.coefficients" = [5, 6] }\n[systems.plain]'
    built = systems(load(RECIPE.replace("[systems.plain]", sweep)))
    assert list(built)[:3] == [
        "plain[coefficients=5]",
        "plain[coefficients=6]",
        "normalised[n=1,coefficients=5]",
    ]
    assert len(built) == 6
    assert built["normalised[n=2,coefficients=6]"].normalizers[0].n == 2


def test_set_replaces_a_sweep_or_its_values():
    text = RECIPE + "sweep.top_n.n = [1, 2]"
    assert systems(load(text, {"top_n.n": 7}))["normalised"].normalizers[0].n == 7
    assert list(systems(load(text, {"sweep.top_n.n": [3]}))) == ["plain", "normalised[n=3]"]


def test_a_sweep_over_the_protocol_gives_conditions():
    recipe = load(RECIPE + "[conditions.c]\nsweep.protocol.test_seconds = [1, 2]")
    assert [
        (condition.name, condition.protocol.test_seconds) for condition in recipe.conditions
    ] == [
        ("c[test_seconds=1]", 1),
        ("c[test_seconds=2]", 2),
    ]


def test_second_names_nesting_extending_and_fusing():
    built = systems(
        load(
            RECIPE
            + """
            [systems.bands]
            frontend = ["filterbank", "speech"]
            speech.enabled = false
            model = "subbands"
            subbands.model = "small"
            small = { step = "gmm", components = 3 }
            report = false
            [systems.wider]
            extends = "bands"
            sweep.subbands.width = [6, 8]
            [systems.both]
            fuse = ["plain", "wider"]
            """
        )
    )
    assert list(built) == ["plain", "normalised", "wider[width=6]", "wider[width=8]", "both"]
    wider = built["wider[width=8]"]
    assert (wider.model.width, wider.model.model.components, len(wider.frontend)) == (8, 3, 1)
    assert built["both"].parts == (built["plain"], built["wider[width=6]"], wider)


def test_only_keeps_a_family_or_one_point():
    text = RECIPE + "sweep.top_n.n = [1, 2]"
    assert len(systems(load(text, only=["normalised"]))) == 2
    assert list(systems(load(text, only=["normalised[n=2]"]))) == ["normalised[n=2]"]
    with pytest.raises(SpkframeError, match="Did you mean 'plain'"):
        load(text, only=["plian"])


@pytest.mark.parametrize(
    ("lines", "place", "advice"),
    [
        ('model = "gmmm"', "systems.normalised.model", "Did you mean 'gmm'"),
        ('model = "GMM"', "systems.normalised.model", "Did you mean 'gmm'"),
        ('modle = "gmm"', "systems.normalised.modle", "Did you mean 'model'"),
        ("gmm.compnents = 2", "systems.normalised.gmm.compnents", "Did you mean 'components'"),
        ("vqgmm.cels = 2", "systems.normalised.vqgmm.cels", "Did you mean 'cells'"),
        ("sweep.gmm.compnents = [2]", "sweep.gmm.compnents", "Did you mean 'components'"),
        ('gmm.components = "2"', "gmm.components", "whole number"),
        ("gmm.components = true", "gmm.components", "whole number"),
        ("gmm.components = 0", "normalised.gmm.components", "at least 1"),
        ("speech.within_db = nan", "speech.within_db", "a number"),
        ('gmm.covariance = "ful"', "gmm.covariance", "Did you mean 'full'"),
        ('frontend = ["mfcc", "gmm"]', "frontend", "goes in model"),
        ('frontend = ["cmn", "mfcc"]', "systems.normalised", "'cmn' needs frames"),
        ('frontend = ["telephone"]', "systems.normalised", "into frames"),
        ('frontend = ["mfcc", "channel_noise"]', "systems.normalised", "needs filterbank"),
        ('scorer = "symmetric"', "systems.normalised", "'symmetric' needs"),
        ('blocks = ["prune", "best_other"]', "systems.normalised", "must come last"),
        ('model = "subbands"', "systems.normalised.model", "subbands.model"),
        ('model = "subbands"\nsubbands.model = "subbands"', "subbands.model", "contains itself"),
        ('fuse = ["normalised"]', "systems.normalised.fuse", "circle"),
        ('extends = "plian"', "systems.normalised.extends", "Did you mean 'plain'"),
        ("sweep.gmm.components = 2", "sweep.gmm.components", "list of values"),
        ("sweep.vq.codewords = [2]", "sweep.vq.codewords", "does not use"),
        ("sweep.report = [true]", "sweep.report", "cannot be swept"),
        ('fuse = ["plain"]\ngmm.components = 1', "normalised.gmm.components", "on its parts"),
        ('report = false\nfrontend = ["cmn", "mfcc"]', "systems.normalised", "needs frames"),
        (
            'frontend = ["mfcc", "channels"]\nchannels = { count = 4, apply_to = ["test"] }',
            "systems.normalised",
            "4 and 19 channels",
        ),
        ("protocol.test_seconds = 2", "protocol.test_seconds", "share the protocol"),
        ("[conditions.a]\nprotocol.test_secs = 2", "conditions.a.protocol", "'test_seconds'"),
        ("[condition.a]", "the recipe: condition", "Did you mean 'conditions'"),
        ("[costs]\nmis = 1", "costs.mis", "Did you mean 'miss'"),
        ("[systems.Plain]", "systems.Plain", "letter case"),
    ],
)
def test_a_mistake_gets_its_place_and_a_remedy(lines, place, advice):
    with pytest.raises(SpkframeError) as caught:
        load(RECIPE + lines, only=["plain"])
    message = str(caught.value)
    assert message.startswith("the recipe: ") and place in message and advice in message


def test_a_set_that_would_change_nothing_is_refused():
    with pytest.raises(SpkframeError, match=r"--set vq\.codewords: no system uses"):
        load(RECIPE, {"vq.codewords": 4})


def test_overrides_are_never_ignored():
    with pytest.raises(SpkframeError, match="this system does not use the step 'top_n'"):
        load(RECIPE, {"systems.plain.top_n.n": 3})
    with pytest.raises(SpkframeError, match="negative"):
        load(RECIPE, {"seed": -1})
    assert len(systems(load(RECIPE + "gmm.components = 3", {"sweep.gmm.components": [1, 2]}))) == 4


@pytest.mark.parametrize(
    ("settings_", "only"),
    [({}, ["plain"]), ({}, ["normalised[components=1]"]), ({"model": "mgm"}, [])],
)
def test_a_narrowed_recipe_runs_again_as_it_ran(settings_, only):
    recipe = load(RECIPE + "sweep.gmm.components = [1, 2]", settings_, only)
    assert fingerprint(load(recipe.resolved)) == fingerprint(recipe)


def test_a_huge_sweep_is_refused_quickly():
    values = list(range(1, 1001))
    keys = ("gmm.components", "gmm.iterations", "top_n.n")
    started = time.process_time()
    with pytest.raises(SpkframeError, match="limit is 5,000"):
        load(RECIPE + "\n".join(f"sweep.{key} = {values}" for key in keys))
    assert time.process_time() - started < 2


@pytest.mark.parametrize("name", bundled_recipes())
def test_a_resolved_recipe_gives_the_same_systems(request, name):
    if name.startswith("pretrained"):
        request.getfixturevalue("networks")
    recipe = load_recipe(f"recipes/{name}.toml", {"seed": 3})
    again = load(recipe.resolved)
    assert fingerprint(again) == fingerprint(recipe)
    assert (again.seed, again.corpus) == (3, recipe.corpus)


def test_files_as_people_save_them(tmp_path):
    clean = fingerprint(load(RECIPE))
    path = write_recipe(tmp_path)
    path.write_bytes(b"\xef\xbb\xbf" + RECIPE.replace("\n", "\r\n").encode())
    assert fingerprint(load_recipe(path)) == clean
    path.write_bytes(RECIPE.encode("utf-16"))
    with pytest.raises(SpkframeError, match="Save it as UTF-8"):
        load_recipe(path)
    with pytest.raises(SpkframeError, match="Did you mean 'vqgmm_nist'"):
        load_recipe("vqgmm_nst")


def test_values_from_a_shell():
    texts = ["3", "true", "full", '["a", 1]', "[mfcc, cmn]", "synthetic:speakers=4"]
    assert list(map(parse_value, texts)) == [3, True, "full", ["a", 1], ["mfcc", "cmn"], texts[-1]]


WORDS = st.sampled_from(
    [
        *TOP_KEYS,
        *TOP_TABLES,
        *SECTIONS,
        *SYSTEM_KEYS,
        "name",
        "nist96",
        "plain",
        "sweep",
        "step",
        "gmm",
        "mfcc",
        "subbands",
        "components",
        "enabled",
    ]
)
VALUES = st.recursive(
    WORDS | st.integers(-2, 9) | st.booleans() | st.floats() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(["", "defaults.", "systems.plain.", "systems.plain.sweep.", "conditions.a."]),
    st.lists(WORDS, min_size=1, max_size=3),
    VALUES,
    st.booleans(),
)
def test_any_recipe_loads_or_gets_a_message(prefix, words, value, by_override):
    table, key = tomllib.loads(RECIPE), prefix + ".".join(words)
    if not by_override:
        *parents, last = key.split(".")
        inner = table
        for parent in parents:
            if not isinstance(inner.get(parent), dict):
                inner[parent] = {}
            inner = inner[parent]
        inner[last] = value
    try:
        recipe = load_recipe(table, {key: value} if by_override else None)
    except SpkframeError as error:
        assert str(error).startswith(("the recipe: ", "--set "))
    else:
        assert fingerprint(load(recipe.resolved)) == fingerprint(recipe)
