"""Prepares a faster graph of CAM++ once, checks it on this machine, and keeps it in the cache."""

import hashlib
import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from spkframe.plugin import Floats, SpkframeError, cache_folder, onnx_session

Precision: TypeAlias = Literal["int8", "float32"]

RANGES = Path(__file__).with_name("campplus_ranges.txt")

_METADATA_KEY = "spkframe"
_LEAST_COSINE = {"float32": 0.99999, "int8": 0.98}
"""With the original's output on the probe. On speech, 8 bits give 0.993."""
_SAME_COSINE = 0.998
_LEAST_GAIN = 1.1
_TIMED_RUNS = 3


class Prepared(NamedTuple):
    session: Any
    precision: Precision
    fingerprint: Sequence[float]
    """The original's."""


def load_prepared(network: Path, precision: Precision, probe: Floats) -> Prepared | None:
    """None if there is none, or if it computes something else here, as a shared cache allows."""
    with suppress(OSError, SpkframeError, KeyError, ValueError):
        session = onnx_session(_file(network, precision))
        stored = json.loads(session.get_modelmeta().custom_metadata_map[_METADATA_KEY])
        if _cosine(_run(session, probe), np.array(stored["output"])) > _SAME_COSINE:
            return Prepared(session, stored["precision"], stored["fingerprint"])
    return None


def prepare(network: Path, precision: Precision, probe: Floats, original: Prepared) -> None:
    """Keeps a graph for `load_prepared`. It has 8 bits only if they are right here, and faster."""
    import onnx

    from spkframe_onnx import graphs

    # The original always works, so a graph of another shape or a full disk is no error.
    with suppress(OSError, ValueError, KeyError, SpkframeError):
        destination, expected = _file(network, precision), _run(original.session, probe)
        destination.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=destination.parent, prefix=".") as folder:

            def session_of(model: Any, name: str) -> Any:
                Path(folder, name).write_bytes(model.SerializeToString())
                return onnx_session(Path(folder, name))

            exact = graphs.with_simple_pooling(onnx.load_model_from_string(network.read_bytes()))
            models, results = {"float32": exact}, {}
            largest = np.full(graphs.OVERFLOW_TEST_SHAPE[1:], 255, np.uint8)
            sums = _run(session_of(graphs.overflow_test(), "test"), largest)
            if precision == "int8" and (sums == graphs.OVERFLOW_TEST_SUM).all():
                with suppress(ValueError, KeyError):
                    ranges = np.loadtxt(RANGES, encoding="utf-8").reshape(-1, 2, 2)
                    models["int8"] = graphs.with_8_bits(exact, ranges)
            for name, model in models.items():
                output = _run(session := session_of(model, name), probe)
                if _cosine(output, expected) > _LEAST_COSINE[name]:
                    handicap = _LEAST_GAIN if name == "int8" else 1
                    results[name] = handicap * _seconds(session, probe), output.tolist()
            best = min(results, key=results.__getitem__)
            stored = {
                "precision": best,
                "fingerprint": original.fingerprint,
                "output": results[best][1],
            }
            models[best].metadata_props.add(key=_METADATA_KEY, value=json.dumps(stored))
            with Path(folder, "best").open("wb") as file:
                file.write(models[best].SerializeToString())
                file.flush()
                os.fsync(file.fileno())
            Path(folder, "best").replace(destination)


def _file(network: Path, precision: Precision) -> Path:
    """Its name covers all that it depends on."""
    import onnxruntime

    status = network.stat()
    known_by = network.resolve(), status.st_size, status.st_mtime_ns, onnxruntime.__version__
    key = hashlib.sha256(_own_source() + repr((known_by, precision)).encode())
    return cache_folder() / "downloads" / "prepared" / f"{key.hexdigest()[:32]}.onnx"


@cache
def _own_source() -> bytes:
    files = Path(__file__), Path(__file__).with_name("graphs.py"), RANGES
    return b"".join(each.read_bytes() for each in files)


def _run(session: Any, values: Any) -> Floats:
    output: Floats = session.run(None, {session.get_inputs()[0].name: values[None]})[0].ravel()
    return output


def _cosine(one: Floats, other: Floats) -> float:
    return float(one @ other / np.linalg.norm(one) / np.linalg.norm(other))


def _seconds(session: Any, probe: Floats) -> float:
    def once() -> float:
        start = time.perf_counter()
        _run(session, probe)
        return time.perf_counter() - start

    return min(once() for _ in range(_TIMED_RUNS))
