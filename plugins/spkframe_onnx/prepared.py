"""Makes a faster graph of a known network, checks it against the original, and has it kept."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from spkframe.plugin import Floats, PreparedGraph, onnx_session

Precision: TypeAlias = Literal["int8", "float32"]

_FOLDER = Path(__file__).parent
_SOURCES = (Path(__file__), _FOLDER / "graphs.py", *sorted(_FOLDER.glob("*_ranges.txt")))
_METADATA_KEY = "spkframe"
_LEAST_COSINE = {"float32": 0.99999, "int8": 0.98}
"""With the original's output on the probe. On speech, 8 bits give 0.995 on average."""


class LoadedGraph(NamedTuple):
    session: Any
    precision: Precision = "float32"
    fingerprint: Sequence[float] = ()
    known_as: str = ""
    """The original's fingerprint and name, if this graph was prepared from it."""


def load_prepared(network: Path, precision: Precision) -> LoadedGraph | None:
    """The graph that `prepare` kept, if there is one."""
    try:
        session = _kept_graph(network, precision).session()
    except OSError:  # An installation without its source files cannot tell a stale graph.
        return None
    return None if session is None else _described(session)


def prepare(
    network: Path, original: LoadedGraph, precision: Precision, probe: Floats
) -> LoadedGraph | None:
    """The first graph that agrees with the `original` on the `probe` [frame, filter], if any does.

    It is kept for `load_prepared`.
    """
    expected = _run(original.session, probe)
    # The original always works, so an export whose graph has another shape is no error.
    with suppress(OSError, ValueError, KeyError):
        for name, model in _candidates(network, original.known_as, precision):
            facts = [name, original.fingerprint, original.known_as]
            model.metadata_props.add(key=_METADATA_KEY, value=json.dumps(facts))
            session = onnx_session(model.SerializeToString())
            if _cosine(_run(session, probe), expected) > _LEAST_COSINE[name]:
                _kept_graph(network, precision).prepare(model.SerializeToString)
                return _described(session)
    return None


def _candidates(
    network: Path, known_as: str, precision: Precision
) -> Iterator[tuple[Precision, Any]]:
    """The `onnx.ModelProto` of each precision that is allowed, fastest first."""
    import onnx

    from spkframe_onnx import graphs

    exact = graphs.with_simple_pooling(onnx.load_model_from_string(network.read_bytes()))
    if precision == "int8":
        with suppress(ValueError, KeyError):
            ranges = np.loadtxt(_FOLDER / f"{known_as}_ranges.txt", encoding="utf-8")
            yield "int8", graphs.with_8_bits(exact, ranges.reshape(-1, 2, 2))
    yield "float32", exact


def _described(session: Any) -> LoadedGraph:
    facts = json.loads(session.get_modelmeta().custom_metadata_map[_METADATA_KEY])
    return LoadedGraph(session, *facts)


def _kept_graph(network: Path, precision: Precision) -> PreparedGraph:
    """The network is known by its place, size and time, since hashing it would slow each start."""
    import onnxruntime

    status = network.stat()
    known_by = network.resolve(), status.st_size, status.st_mtime_ns, onnxruntime.__version__
    sources = [source.read_bytes() for source in _SOURCES]
    return PreparedGraph(repr((known_by, precision)).encode(), *sources)


def _run(session: Any, values: Any) -> Floats:
    output: Floats = session.run(None, {session.get_inputs()[0].name: values[None]})[0].ravel()
    return output


def _cosine(output: Floats, expected: Floats) -> float:
    return float(output @ expected / np.linalg.norm(output) / np.linalg.norm(expected))
