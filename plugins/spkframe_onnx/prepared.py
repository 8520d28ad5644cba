"""Chooses the fastest graph of a known network that is right on this machine, and has it kept."""

import json
import timeit
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from spkframe.plugin import Floats, PreparedGraph, onnx_session

Precision: TypeAlias = Literal["int8", "float32"]

_FOLDER = Path(__file__).parent
_SOURCES = (Path(__file__), _FOLDER / "graphs.py", *sorted(_FOLDER.glob("*_ranges.txt")))
_METADATA_KEY = "spkframe"
_LEAST_COSINE = {"float32": 0.99999, "int8": 0.97}
"""With the original's output on the probe. On speech, 8 bits give 0.993 or more."""
_SAME_COSINE = 0.998
_LEAST_SPEEDUP = {"float32": 1.0, "int8": 1.1}
"""Each graph's time is multiplied by this, so that 8 bits are chosen only for a clear gain."""
_TIMED_RUNS = 3


class LoadedGraph(NamedTuple):
    session: Any
    precision: Precision = "float32"
    fingerprint: Sequence[float] = ()
    """That of the original graph, if this one was prepared from it."""


def load_prepared(network: Path, precision: Precision, probe: Floats) -> LoadedGraph | None:
    """The graph that `prepare` kept, if there is one and it is right on this machine."""
    try:
        session = _kept_graph(network, precision).session()
    except OSError:  # An installation without its source files cannot tell a stale graph.
        return None
    if session is None:
        return None
    stored = json.loads(session.get_modelmeta().custom_metadata_map[_METADATA_KEY])
    if stored["precision"] == "int8":
        # A shared cache may have been filled by a processor that adds 8-bit products differently.
        agreement = _cosine(_run(session, probe), np.array(stored["output"]))
        if not agreement > _SAME_COSINE:
            return None
    return LoadedGraph(session, stored["precision"], stored["fingerprint"])


def prepare(
    network: Path,
    known_as: str,
    precision: Precision,
    probe: Floats,
    original: Any,
    fingerprint: Sequence[float],
) -> None:
    """Keeps a graph for `load_prepared`. It has 8 bits only if they are right here, and faster.

    `original` is the published graph's session, and `probe` [frame, filter] an input for it.
    """

    def fastest_graph() -> bytes:
        expected = _run(original, probe)
        models = _candidates(network, known_as, precision)
        seconds, outputs = {}, {}
        for name, model in models.items():
            session = onnx_session(model.SerializeToString())
            output = _run(session, probe)
            if _cosine(output, expected) > _LEAST_COSINE[name]:
                seconds[name] = _LEAST_SPEEDUP[name] * _seconds(session, probe)
                outputs[name] = output.tolist()
        best = min(seconds, key=lambda name: seconds[name])
        stored = {"precision": best, "fingerprint": fingerprint, "output": outputs[best]}
        models[best].metadata_props.add(key=_METADATA_KEY, value=json.dumps(stored))
        return bytes(models[best].SerializeToString())

    # The original always works, so an export whose graph has another shape is no error.
    with suppress(OSError, ValueError, KeyError):
        _kept_graph(network, precision).prepare(fastest_graph)


def _candidates(network: Path, known_as: str, precision: Precision) -> dict[Precision, Any]:
    """The `onnx.ModelProto` of each precision that is allowed and that this processor can run."""
    import onnx

    from spkframe_onnx import graphs

    exact = graphs.with_simple_pooling(onnx.load_model_from_string(network.read_bytes()))
    if precision == "int8":
        largest = np.full(graphs.OVERFLOW_TEST_SHAPE[1:], 255, np.uint8)
        sums = _run(onnx_session(graphs.overflow_test().SerializeToString()), largest)
        if (sums == graphs.OVERFLOW_TEST_SUM).all():
            with suppress(ValueError, KeyError):
                ranges = np.loadtxt(_FOLDER / f"{known_as}_ranges.txt", encoding="utf-8").reshape(
                    -1, 2, 2
                )
                return {"float32": exact, "int8": graphs.with_8_bits(exact, ranges)}
    return {"float32": exact}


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


def _seconds(session: Any, probe: Floats) -> float:
    return min(timeit.repeat(lambda: _run(session, probe), number=1, repeat=_TIMED_RUNS))
