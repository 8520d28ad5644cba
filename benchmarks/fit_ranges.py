"""Measures the ranges of a named network's activations, which its 8-bit graph needs.

    python benchmarks/fit_ranges.py $SPEECH NETWORK [--out FILE]

They come from 3 s each of background readers and of AN4. The shipped ranges are
plugins/spkframe_onnx/NETWORK_ranges.txt.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import onnx
import soundfile

import spkframe
from spkframe.plugin import Audio
from spkframe_onnx import KaldiFbank, graphs
from spkframe_onnx.embedder import CATALOGUE
from spkframe_onnx.features import FULL_SCALE, POWER_FLOOR

CLIPS = {"LibriSpeech/train-clean-100/*/*/*-*-*.*": 10, "an4/*/*.flac": 6}
RATE, SECONDS = 16_000, 3


def main() -> None:
    import onnxruntime

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("network", choices=CATALOGUE)
    parser.add_argument("--out", type=Path, help="By default, they are printed")
    arguments = parser.parse_args()
    features = CATALOGUE[arguments.network].features
    model = graphs.with_simple_pooling(onnx.load(spkframe.fetch_network(arguments.network)))
    convolutions = graphs.convolutions_to_quantise(model)
    names = [name for node, output in convolutions for name in (node.input[0], output)]
    distinct = list(dict.fromkeys(names))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in distinct)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    ranges = dict.fromkeys(distinct, (0.0, 0.0))
    for pattern, count in CLIPS.items():
        files = sorted(arguments.speech.glob(pattern))
        for file in files[:: len(files) // count][:count]:
            audio = Audio(soundfile.read(file, SECONDS * RATE, dtype="float32")[0], RATE)
            values = KaldiFbank(window=features.window).apply(audio).values
            floor = np.log(POWER_FLOOR * (FULL_SCALE / features.scale) ** 2, dtype=np.float32)
            values = np.maximum(values, floor)
            feed = {model.graph.input[0].name: (values - values.mean(axis=0))[None]}
            outputs = session.run(distinct, feed)
            for name, output in zip(distinct, outputs, strict=True):
                lowest, highest = ranges[name]
                ranges[name] = min(lowest, output.min()), max(highest, output.max())
    header = "For each convolution in order: the lowest and highest input, and then output."
    table = np.reshape([ranges[name] for name in names], (-1, 4))
    np.savetxt(arguments.out or sys.stdout, table, "%.4g", header=header)


if __name__ == "__main__":
    main()
