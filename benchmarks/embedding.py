"""Embedding an hour of clips with CAM++, against sherpa-onnx and the published network alone.

Prints a Markdown table. It needs `sherpa-onnx`. Both spkframe and sherpa-onnx start from WAV files,
and the network alone starts from features in memory. The voices are synthetic.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from harness import HEADER, Bench, Row, hardware, markdown
from loky import cpu_count

import spkframe
from spkframe.corpora import load_corpus
from spkframe.plugin import Audio, onnx_session
from spkframe_onnx import KaldiFbank
from spkframe_onnx.embedder import CamPlusPlus

RATE, CLIPS, SECONDS = 16_000, 480, (3, 6, 9, 12)


def write_clips(folder: Path, count: int) -> list[Path]:
    corpus = load_corpus("synthetic:speakers=8,sessions=1,seconds=20")
    recordings = dict.fromkeys(utterance.recording for utterance in corpus.utterances)
    voices = [next(recording.read([(0, 20)], RATE)) for recording in recordings]
    rng, files = np.random.default_rng(0), [folder / f"{index}.wav" for index in range(count)]
    for index, file in enumerate(files):
        voice, length = voices[rng.integers(len(voices))], SECONDS[index % len(SECONDS)] * RATE
        start = rng.integers(len(voice) - length)
        soundfile.write(file, voice[start : start + length], RATE)
    return files


def with_sherpa(threads: int) -> Callable[[Path], list[float]]:
    import sherpa_onnx

    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(str(CamPlusPlus.fetch()), threads)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)

    def embed(file: Path) -> list[float]:
        stream = extractor.create_stream()
        stream.accept_waveform(RATE, soundfile.read(file, dtype="float32")[0])
        stream.input_finished()
        return extractor.compute(stream)

    return embed


def network_input(file: Path) -> dict[str, np.ndarray]:
    audio = Audio(soundfile.read(file, dtype="float32")[0], RATE)
    logs = KaldiFbank(window="povey").apply(audio).values - np.float32(2 * np.log(32768))
    logs = np.maximum(logs, np.log(np.finfo(np.float32).eps))
    return {"x": (logs - logs.mean(axis=0))[None]}


def cosine(ours: np.ndarray, theirs: np.ndarray) -> str:
    theirs = np.reshape(theirs, ours.shape)
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    return f"mean cosine {np.mean(np.vecdot(ours, theirs) / lengths):.4f}"


def measure(bench: Bench) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        files = write_clips(Path(folder), bench.scaled(CLIPS, len(SECONDS)))
        run = partial(onnx_session(CamPlusPlus).run, None)
        bare = bench.time(partial(bench.map, run, [network_input(file) for file in files]))
        # Its best is a clip on each core, or all cores on each clip.
        single, shared = with_sherpa(1), with_sherpa(bench.cores)
        ways = (lambda: bench.map(single, files), lambda: [shared(file) for file in files])
        sherpa = min(map(bench.time, ways), key=lambda timed: timed[0])

        rows = []
        for work, detect in (("Embed whole clips", False), ("Find speech and embed it", True)):
            settings = {"vad.method": "silero"} if detect else {"vad.enabled": False}
            system = spkframe.Recognizer(
                "pretrained", only="campplus", settings=settings, jobs=bench.cores
            )
            system.embed(files[0])  # loads the networks, as the peers have
            seconds, embeddings = bench.time(partial(spkframe.embed, *files, recognizer=system))
            ours = np.array([embeddings.vectors[str(file)] for file in files])
            for peer, (peer_seconds, theirs) in (("sherpa-onnx", sherpa), ("The network", bare)):
                rows.append(Row(work, peer, seconds, peer_seconds, cosine(ours, theirs)))
        return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, default=cpu_count(), help="for every side")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the hour to run")
    options = parser.parse_args()
    print(hardware(options.cores), HEADER, sep="\n\n", flush=True)
    print(*map(markdown, measure(Bench(options.cores, options.scale))), sep="\n")


if __name__ == "__main__":
    main()
