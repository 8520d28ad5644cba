import numpy as np
import onnx
import pytest

from spkframe.plugin import PreparedGraph, onnx_session


def graph(operator):
    text = f"""<ir_version: 8, opset_import: ["" : 14]>
    small (float[1] x) => (float[1] y) {{ y = {operator}(x) }}"""
    return onnx.parser.parse_model(text).SerializeToString()


def output(session):
    return session.run(None, {"x": np.float32([4])})[0].item()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPKFRAME_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_prepared_graph_is_found_only_by_all_that_it_depends_on():
    PreparedGraph(b"network", b"source").prepare(lambda: graph("Neg"))
    assert output(PreparedGraph(b"network", b"source").session()) == -4
    assert PreparedGraph(b"network", b"edited source").session() is None
    assert PreparedGraph(b"networks", b"ource").session() is None


def test_a_changed_graph_is_refused_although_it_would_load(cache):
    prepared = PreparedGraph(b"network")
    prepared.prepare(lambda: graph("Neg"))
    (file,) = cache.glob("downloads/prepared/*")
    file.write_bytes(file.read_bytes().replace(b"Neg", b"Abs"))
    assert prepared.read() is None
    assert prepared.session() is None


def test_a_failed_preparation_leaves_the_last_graph_and_nothing_else(cache):
    prepared = PreparedGraph(b"network")
    prepared.prepare(lambda: graph("Neg"))
    with pytest.raises(onnx.parser.ParseError):
        prepared.prepare(lambda: graph("?"))
    assert prepared.read() == graph("Neg")
    assert len(list(cache.glob("downloads/prepared/*"))) == 1


@pytest.mark.parametrize(("cache_is_a_file", "expected_edits"), [(False, 1), (True, 2)])
def test_an_edit_is_kept_if_it_can_be_and_works_anyway(cache, cache_is_a_file, expected_edits):
    edits = []

    def take_root(model):
        edits.append(model)
        model.graph.node[0].op_type = "Sqrt"

    if cache_is_a_file:
        cache.touch()
    for _ in range(2):
        assert output(onnx_session(graph("Neg"), take_root, keep=True)) == 2
    assert len(edits) == expected_edits
