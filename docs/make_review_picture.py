"""Draws images/review.png from the made-up interview of the tests. It needs Chromium on PATH."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from playwright.sync_api import sync_playwright

DOCS = Path(__file__).parent
SAMPLE = DOCS.parent / "tests/conversations/whisper_sample"
COMMAND = [sys.executable, "-m", "spkframe"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        shutil.copytree(SAMPLE, folder, dirs_exist_ok=True)
        soundfile.write(Path(folder, "bridge.wav"), np.zeros(44 * 8000), 8000)
        index = ["index", "archive.h5", "bridge.csv", "--recipe", "everyday"]
        subprocess.run([*COMMAND, *index], cwd=folder, check=True)
        review = ["review", "archive.h5", "--transcript", "bridge.json", "--no-browser"]
        with subprocess.Popen([*COMMAND, *review], cwd=folder, stdout=subprocess.PIPE) as server:
            try:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1000, "height": 580})
                page.goto(f"{server.stdout.readline().decode().strip()}#recordings")
                page.get_by_text("bridge.wav").click()
                page.wait_for_selector(".turn")
                for _ in range(3):
                    page.keyboard.press("ArrowDown")
                page.screenshot(path=DOCS / "images/review.png")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
