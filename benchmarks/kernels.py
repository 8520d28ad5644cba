"""Times spkframe's kernels beside their peers, on the same arrays and cores.

Prints a Markdown table. It needs the `benchmark` extra.
"""

import argparse
from importlib import import_module

from harness import HEADER, Bench, hardware, markdown
from loky import cpu_count

ROWS = {
    "score": ("mixtures", "measure_scoring"),
    "train": ("mixtures", "measure_training"),
    "pruning": ("pruning", "measure"),
    "knockout": ("knockout", "measure"),
    "mfcc": ("cepstra", "measure"),
    "eer": ("detection", "measure"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=ROWS, help="a row to run; repeatable")
    parser.add_argument("--cores", type=int, default=cpu_count(), help="for both sides")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the full size")
    options = parser.parse_args()
    bench = Bench(options.cores, options.scale)
    print(hardware(bench.cores), HEADER, sep="\n\n", flush=True)
    for name in options.only or ROWS:
        module, function = ROWS[name]
        print(markdown(getattr(import_module(module), function)(bench)), flush=True)


if __name__ == "__main__":
    main()
