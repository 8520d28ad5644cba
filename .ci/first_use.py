"""Does in the current folder what the README shows a new user, with the installed spkframe.

The voices are real if SPKFRAME_SPEECH is set, and synthetic if not. The library is tried without
pretrained networks, and also with them if SPKFRAME_MODELS is set.
"""

import importlib
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from importlib.metadata import requires
from pathlib import Path

import av
import numpy as np
import soundfile

from spkframe.corpora import load_corpus

RATE = 16000
NAMES = ("ann", "bob", "cy", "di")
ENROL_SECONDS, CALL_SECONDS = 30, 5
RECIPE = """
[protocol]
name = "nist96"
train_seconds = 15
background_share = 0
impostor_share = 0

[systems.gmm]
frontend = ["mfcc", "speech"]
model = "gmm"
sweep.gmm.components = [4, 8]
"""


def spkframe(*arguments: str) -> str:
    print("$ spkframe", *arguments, flush=True)
    command = [Path(sys.executable).with_name("spkframe"), *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def import_every_dependency() -> None:
    """Most are imported only by the feature that needs them, where a broken one would hide."""
    for requirement in requires("spkframe") or ():
        if "extra ==" not in requirement:
            name = re.split(r"[^\w-]", requirement)[0].replace("-", "_")
            importlib.import_module(name)


def voices(location: str) -> list[np.ndarray]:
    """Enough speech of each of the first speakers to enrol them and to call."""
    parts = defaultdict(list)
    for each in load_corpus(location).utterances:
        if len(parts) == len(NAMES) and each.speaker not in parts:
            break
        if sum(map(len, parts[each.speaker])) < (ENROL_SECONDS + CALL_SECONDS) * RATE:
            parts[each.speaker] += each.recording.read([(each.start, each.stop)], RATE)
    return [np.concatenate(each) for each in parts.values()]


def write_m4a(name: str, samples: np.ndarray) -> None:
    with av.open(name, "w") as container:
        stream = container.add_stream("aac", rate=RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.rate, frame.pts = RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])


def try_a_library(library: str, *, real: bool) -> None:
    spkframe("enroll", library, "recordings/")
    assert "bob" in spkframe("identify", library, "call.m4a")
    [answer] = json.loads(spkframe("identify", library, "call.m4a", "--json"))
    # No threshold was set for synthetic voices, so they need only be closest to their own.
    assert answer["speaker" if real else "closest"] == "bob", answer


def main() -> None:
    speech, networks = os.environ.get("SPKFRAME_SPEECH"), os.environ.pop("SPKFRAME_MODELS", None)
    os.environ.update(SPKFRAME_CACHE=str(Path("cache").absolute()), SPKFRAME_OFFLINE="1")
    location = f"{speech}/LibriSpeech/dev-clean" if speech else "synthetic:speakers=4,sessions=1"
    print(f"Python {sys.version.split()[0]}, PyAV {av.__version__}, voices from {location}")
    import_every_dependency()
    for name, samples in zip(NAMES, voices(location), strict=True):
        Path("recordings", name).mkdir(parents=True)
        soundfile.write(f"recordings/{name}/1.wav", samples[: ENROL_SECONDS * RATE], RATE)
        if name == "bob":
            write_m4a("call.m4a", samples[ENROL_SECONDS * RATE :][: CALL_SECONDS * RATE])

    assert "identify" in spkframe("--help")
    Path("my.toml").write_text(RECIPE)
    print(spkframe("recipe", "my.toml", "--corpus", "recordings/", "--out", "run"))
    assert Path("run/report.html").stat().st_size

    try_a_library("plain.h5", real=bool(speech))
    spkframe("explain", "plain.h5", "call.m4a")
    assert list(Path().glob("call*.png"))
    if networks:
        os.environ["SPKFRAME_MODELS"] = networks
        try_a_library("pretrained.h5", real=bool(speech))
    else:
        print("Skipped the pretrained networks: set SPKFRAME_MODELS to try them.")


if __name__ == "__main__":
    main()
