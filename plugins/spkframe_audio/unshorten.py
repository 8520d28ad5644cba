"""A program that turns compressed SPHERE on its input into WAV, given the number of samples.

A few damaged bytes of shorten can unpack to gigabytes, so desphere gets a process of its own, with
memory for the samples that the header states. Being pure Python, it also needs one to use a core.
"""

import sys
from contextlib import suppress

BASE_BYTES = 64 << 20
BYTES_PER_SAMPLE = 64


def main(samples: int) -> None:
    import desphere

    with suppress(ImportError, ValueError):  # Windows has no such limit, and macOS may refuse it.
        import resource

        limit = BASE_BYTES + BYTES_PER_SAMPLE * samples
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    try:
        sys.stdout.buffer.write(desphere.transcode_bytes(sys.stdin.buffer.read()))
    except (desphere.UnsupportedCoding, desphere.UnsupportedFormat) as error:
        sys.exit(
            f"its compression cannot be read ({error}). Convert it, for example with sph2pipe."
        )
    except desphere.DesphereError as error:
        sys.exit(f"truncated or damaged ({error}). Copy it again.")
    except MemoryError:
        sys.exit("damaged: it unpacks to more than its header says. Copy it again.")


if __name__ == "__main__":
    main(int(sys.argv[1]))
