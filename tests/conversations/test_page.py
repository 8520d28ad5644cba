"""The web pages, in a real browser."""

import os
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from library_support import write
from made_up_scores import result
from spkframe import Diarization
from spkframe.audio import AudioFile
from spkframe.conversations.turn_reading import read_turns
from spkframe.data.results import Experiment
from spkframe.lists import Turn
from spkframe.report import Report

RATE = 16_000
NAME = '=</script><b>"Zoë", & co'
TURNS = (Turn(0.5, 1.25, NAME), Turn(1.0, 2.0, "Bo"), Turn(2.5, 2.75, "Cy"), Turn(3.0, 4.0, "Bo"))
BROWSERS = ("chromium", "chromium-browser", "google-chrome")

CONTRAST = """(element) => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d");
  const paint = (colour) => {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => v / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const style = getComputedStyle(element), behind = [];
  for (let up = element.parentElement; up; up = up.parentElement) behind.unshift(up);
  paint(matchMedia("(prefers-color-scheme: dark)").matches ? "#121212" : "white");
  const back = behind.map((up) => paint(getComputedStyle(up).backgroundColor)).at(-1);
  canvas.globalAlpha = style.opacity;
  const front = paint(element.textContent ? style.color : style.backgroundColor);
  return Math.max(front / back, back / front);
}"""


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        stop = pytest.fail if os.environ.get("SPKFRAME_NEEDS_BROWSER") else pytest.skip
        stop("put Chromium or Chrome on PATH to run the tests of the web pages")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Playwright's own flags already turn off the browser's background requests.
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def tab(browser):
    """A page that may raise no error and ask for nothing but its own file."""
    with browser.new_context(offline=True) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("request", lambda asked: asked.url.startswith("http") and faults.append(asked.url))
        yield page
    assert not faults


@pytest.fixture
def show(tab, tmp_path):
    def save_and_open(turns=TURNS, samples=None, **fields):
        samples = tone(440, 5) if samples is None else samples
        audio = AudioFile(write(tmp_path / "my, talk.wav", (samples, RATE)))
        found = Diarization(audio, turns, **fields)
        found.save(tmp_path / "page.html")
        tab.goto((tmp_path / "page.html").as_uri())
        return found

    return save_and_open


def tone(hertz, seconds):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def answer(tab, key, name):
    press(tab, key)
    tab.keyboard.insert_text(name)
    press(tab, "Enter")


def owners(tab):
    return tab.locator(".turn .name").all_text_contents()


def contrast(tab, selector):
    return min(each.evaluate(CONTRAST) for each in tab.locator(selector).all())


def asks_before_closing(tab):
    return tab.evaluate("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")


@pytest.mark.parametrize("start", [0.4, 63.21])
def test_the_sound_lines_up_with_the_turn(tab, show, start):
    """Records what is played of a hum that has a loud beep 0.3 to 0.4 s into the turn."""
    samples = np.r_[tone(400, start + 0.3) / 3, tone(2000, 0.1) * 2, tone(400, 1.3) / 3]
    show([Turn(start, start + 0.7, "Ann")], samples)
    tab.locator("h1").click()
    tab.evaluate("""async () => {
      const context = new AudioContext({sampleRate: 8000});
      const analyser = new AnalyserNode(context, {fftSize: 32768});
      const audio = document.querySelector("audio");
      context.createMediaElementSource(audio).connect(analyser).connect(context.destination);
      await context.resume();
      window.played = new Promise((done) => audio.addEventListener("pause", () => {
        const samples = new Float32Array(32768);
        setTimeout(() => done((analyser.getFloatTimeDomainData(samples), [...samples])), 200);
      }));
    }""")
    tab.locator(".turn").click()
    played = np.abs(tab.evaluate("played"))
    # A busy machine leaves gaps in the sound, which are not part of it.
    played = played[np.convolve(played, np.ones(9), "same") > 0.1]
    beep = np.flatnonzero(played > 0.35) / 8000
    assert (beep[0], beep[-1]) == pytest.approx((0.3, 0.4), abs=0.015)
    assert 0.685 < len(played) / 8000 < 1.2


def test_corrections_by_keyboard_are_saved_and_read_back(tab, show, tmp_path):
    turns = [replace(turn, channel=index % 2) for index, turn in enumerate(TURNS)]
    found = show(turns)
    assert owners(tab) == [NAME, "Bo", "Cy", "Bo"] and not tab.locator("b").count()
    assert not asks_before_closing(tab)
    press(tab, "ArrowDown")
    answer(tab, "r", "Cy")
    assert owners(tab) == [NAME, "Cy", "Cy", "Cy"] and tab.locator(".lane").count() == 2
    press(tab, "Control+z")
    assert owners(tab) == [NAME, "Bo", "Cy", "Bo"] and not asks_before_closing(tab)
    press(tab, "Control+Shift+z", "End", "1", "ArrowUp")
    answer(tab, "g", "@Di <i>")
    answer(tab, "r", '+"Di", <i>')
    names = [NAME, "Cy", '+"Di", <i>', NAME]
    assert owners(tab) == names and asks_before_closing(tab)

    with tab.expect_download() as download:
        press(tab, "Control+s")
    path = tmp_path / "far" / "Downloads" / download.value.suggested_filename
    download.value.save_as(path)
    assert not asks_before_closing(tab)
    corrected = [replace(turn, speaker=name) for turn, name in zip(turns, names, strict=True)]
    (read,) = read_turns(path)
    assert list(read) == corrected and read.recording.path.samefile(found.recording.path)
    replace(found, turns=corrected).save(tmp_path / "ours.csv")
    ours = (tmp_path / "ours.csv").read_text("utf-8")
    assert path.read_text("utf-8").replace(f"{tmp_path.resolve().as_posix()}/", "") == ours


def test_a_double_click_plays_and_the_transcript_is_beside_its_turns(tab, show):
    lines = [(0.5, 1.2, "<b>One", NAME), (1.0, 1.2, "two", "Bo"), (2.8, 2.85, "three", None)]
    lines = [SimpleNamespace(start=a, end=b, text=text, speaker=who) for a, b, text, who in lines]
    show(transcript=SimpleNamespace(lines=lines))
    assert tab.locator(".words").all_text_contents() == ["<b>One", "two", "three", ""]
    bar = tab.get_by_title("Cy, 0:02.50 to 0:02.75")
    bar.dblclick()
    tab.wait_for_function("() => document.querySelector('audio').currentTime > 2.7")
    assert tab.get_by_role("option", selected=True).get_attribute("id") == "turn-3"


def test_among_many_turns_the_list_and_timeline_follow_each_other(tab, show):
    show([Turn(n / 50, (n + 1) / 50, f"speaker {n % 5}") for n in range(1500)], tone(440, 30))

    def shown():
        boxes = [tab.locator(each).bounding_box() for each in ("#list", "[aria-selected]")]
        assert boxes[0]["y"] <= boxes[1]["y"] < boxes[0]["y"] + boxes[0]["height"]
        assert 200 < tab.locator(".chosen").bounding_box()["x"] < tab.viewport_size["width"]
        return tab.locator("#number").input_value()

    answer(tab, "t", "1200")
    assert shown() == "1200"
    width = tab.locator(".chosen").bounding_box()["width"]
    press(tab, "-")
    assert tab.locator(".chosen").bounding_box()["width"] == pytest.approx(width / 2, abs=0.1)
    tab.evaluate("document.querySelector('audio').currentTime = 10.01")
    tab.wait_for_selector("#turn-501[aria-selected]")
    assert shown() == "501"
    press(tab, "Space")
    tab.wait_for_function("() => document.getElementById('number').value > 510")


def test_it_is_readable_when_narrow_dark_or_in_forced_colours(tab, show):
    tab.set_viewport_size({"width": 360, "height": 700})
    show([Turn(n / 2, n / 2 + 0.5, f"speaker {n}") for n in range(8)] + [Turn(3, 5, "speaker 0")])
    time = tab.get_by_text("0:03 (42%)").bounding_box()
    assert time["width"] > 40 and time["x"] + time["width"] < 360
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    for scheme, forced in [("light", "none"), ("dark", "none"), ("light", "active")]:
        tab.emulate_media(color_scheme=scheme, forced_colors=forced)
        assert contrast(tab, "#lanes .name, #turn-1 .figure") >= 4.5
        assert contrast(tab, ".bar") >= 3


def test_no_turns(tab, show):
    show((), note="It is quiet.")
    press(tab, "ArrowDown", "Enter", "g", "Control+z")
    assert tab.get_by_text("It is quiet.").is_visible() and not owners(tab)


def test_the_report_is_readable_in_a_narrow_window(tab):
    results = (result("good", 3), result("poor", 1))
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.set_content(Report(Experiment("", "corpus", results)).to_html())
    assert contrast(tab, ".best, .best .range") >= 4.5
    table = tab.locator(".scroll").first
    assert table.evaluate("(box) => (box.scrollLeft = 9999, box.scrollLeft)") > 100
    assert table.get_by_text("good").bounding_box()["x"] > 0
