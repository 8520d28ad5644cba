"""Every benchmark loads without its peers' packages, and answers `--help` without any work."""

import subprocess
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
RUN_ALL = """
import runpy, sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
for file in sorted(Path(sys.argv[1]).glob("*.py")):
    sys.argv = [file.name, "--help"]
    try:
        runpy.run_path(str(file), run_name="__main__")
    except SystemExit as stopped:
        assert stopped.code == 0, file
"""


def test_every_benchmark_has_help(tmp_path):
    ran = subprocess.run(
        [sys.executable, "-c", RUN_ALL, BENCHMARKS],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert ran.returncode == 0, ran.stderr
    for file in BENCHMARKS.glob("*.py"):
        is_script = "__main__" in file.read_text(encoding="utf-8")
        assert (f"usage: {file.name} " in ran.stdout) == is_script, file
    assert not list(tmp_path.iterdir())
