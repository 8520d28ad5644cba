import zlib

import numpy as np
import pytest
import soundfile


@pytest.fixture
def make(tmp_path):
    """Writes half a second of noise, unlike any other, to each name. SPHERE gets two sides."""

    def write(*noises):
        for name in noises:
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            samples = np.random.default_rng(zlib.crc32(name.encode())).normal(0, 0.1, (4000, 2))
            sphere = path.suffix.lower() == ".sph"
            soundfile.write(
                path, samples if sphere else samples[:, 0], 8000, format="NIST" if sphere else None
            )
        return tmp_path

    return write


@pytest.fixture
def put(tmp_path):
    """Writes text or bytes below the same folder as `make`, and gives the path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
