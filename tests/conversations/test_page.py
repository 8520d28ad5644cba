"""The pages that are saved as files, in a real browser."""

import json

import numpy as np
import pytest

from in_browser import chosen_text, contrast, press
from library_support import write
from made_up_scores import result
from spkframe import Diarization, read_transcript
from spkframe.audio import AudioFile
from spkframe.data.results import Experiment
from spkframe.lists import Turn
from spkframe.report import Report

RATE = 16_000
NAME = '=</script><b>"Zoë", & co'
TURNS = (Turn(0.5, 1.25, NAME), Turn(1.0, 2.0, "Bo"), Turn(2.5, 2.75, "Cy"), Turn(3.0, 4.0, "Bo"))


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


def owners(tab):
    return tab.locator(".turn .name").all_text_contents()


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


def test_it_only_listens_and_says_how_to_correct(tab, show, tmp_path):
    show()
    press(tab, "ArrowDown", "1", "g", "r", "Control+z")
    assert owners(tab) == [NAME, "Bo", "Cy", "Bo"] and not tab.locator("b, dialog").count()
    assert "spkframe review" in tab.inner_text("footer")
    assert tmp_path.name not in (tmp_path / "page.html").read_text("utf-8")


def test_a_sentence_or_a_hit_plays_its_own_words(tab, show, put):
    words = [(" <b>One.", 0.5, 0.9), (" Café", 1.3, 1.6), (" two.", 1.6, 2.0), (" Four", 3.1, 3.9)]
    segment = {
        "start": 0.5,
        "end": 3.9,
        "text": "".join(word for word, _, _ in words),
        "words": [{"word": word, "start": start, "end": end} for word, start, end in words],
    }
    transcript = read_transcript(put("talk.json", json.dumps({"segments": [segment]})))
    show(transcript=transcript.with_speakers(Diarization(AudioFile("gone.wav"), TURNS)))
    assert tab.locator(".words").all_text_contents() == [" <b>One.", " Café two.", " Four"]
    assert owners(tab) == [NAME, "Bo", "Bo"]
    press(tab, "/")
    tab.keyboard.insert_text("CAFE, two")
    press(tab, "Enter")
    tab.locator(".hit").click()
    tab.wait_for_function("() => document.querySelector('audio').currentTime > 1.9")
    assert (chosen_text(tab), tab.input_value("#from")) == ("Café two.", "0:01.30")
    press(tab, "ArrowLeft", "Shift+ArrowRight")
    assert chosen_text(tab) == "two. Four"


def test_among_many_turns_the_list_and_timeline_follow_each_other(tab, show):
    show([Turn(n / 50, (n + 1) / 50, f"speaker {n % 5}") for n in range(1500)], tone(440, 30))

    def shown():
        row = tab.locator("[aria-selected]").first
        inner, outer = row.bounding_box(), tab.locator("#list").bounding_box()
        assert outer["y"] <= inner["y"] < outer["y"] + outer["height"]
        assert 200 < tab.locator("#band").bounding_box()["x"] < tab.viewport_size["width"]
        return int(row.get_attribute("id").removeprefix("row-"))

    press(tab, "End", "PageUp")
    assert shown() == 1490
    width = tab.locator("#band").bounding_box()["width"]
    press(tab, "-")
    assert tab.locator("#band").bounding_box()["width"] == pytest.approx(width / 2, abs=0.1)
    press(tab, "t")
    tab.keyboard.insert_text("10")
    press(tab, "Enter")
    assert shown() == 501
    press(tab, "Home", "Space")
    tab.wait_for_function("() => document.getElementById('from').value > '0:00.30'")


def test_it_is_readable_when_narrow_dark_or_in_forced_colours(tab, show):
    tab.set_viewport_size({"width": 360, "height": 700})
    show([Turn(n / 2, n / 2 + 0.5, f"speaker {n}") for n in range(8)] + [Turn(3, 5, "speaker 0")])
    time = tab.get_by_text("0:03 (42%)").bounding_box()
    assert time["width"] > 40 and time["x"] + time["width"] < 360
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    for scheme, forced in [("light", "none"), ("dark", "none"), ("light", "active")]:
        tab.emulate_media(color_scheme=scheme, forced_colors=forced)
        assert contrast(tab, "#lanes .name, #row-1 .figure") >= 4.5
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
