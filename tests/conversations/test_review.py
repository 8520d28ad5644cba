"""`review`: the real server, alone and with its page in a real browser."""

import io
import json
import random
import shutil
import signal
import subprocess
import sys
import threading
import zipfile
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests
import soundfile

from in_browser import chosen_text, contrast, press
from made_up_archives import cast
from spkframe import SpkframeError, Turns, read_transcript
from spkframe.conversations.archive import store
from spkframe.conversations.editing.words import with_words_given
from spkframe.conversations.review.server import listening
from spkframe.conversations.review.views import Reviewed

SAMPLE = Path(__file__).parent / "whisper_sample"
NAME = '=</script><b>"Zoë", & co'
WORDS_AND_SPEAKERS = """() => [...document.querySelectorAll("[role=option]")].flatMap((row) =>
  row.querySelector(".words").textContent.trim().split(" ")
    .map((word) => [word, row.querySelector(".name").textContent]))"""


@pytest.fixture
def bridge(archive, talk):
    """The sample's interview, in hums. It is in `archive`, with its transcript in `texts`."""
    Path("texts").mkdir()
    shutil.copy(SAMPLE / "bridge.json", "texts")
    shutil.copy(SAMPLE / "bridge.csv", ".")
    parts, reached = [], 0
    for turn in Turns("bridge.csv").of("bridge"):
        parts += [
            (None, turn.start - reached),
            (int(turn.speaker == "Host"), turn.end - turn.start),
        ]
        reached = turn.end
    soundfile.write("bridge.wav", talk(*parts, (None, 1)), 16_000)
    archive.add("bridge.csv")
    return archive


@pytest.fixture
def serve(bridge):
    servers = []

    def start(path="archive.h5"):
        server, address = listening(Reviewed(Path(path), Path("texts"), False, 1), 0)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        servers.append(server)
        return address

    start.servers = servers
    yield start
    for server in servers:
        server.shutdown()


@pytest.fixture
def http():
    with requests.Session() as session:
        session.trust_env = False
        yield session


@pytest.fixture
def visit(browser, serve):
    """Opens a tab, which may raise no error and ask nothing of another host."""
    faults = []

    def open_tab(address, recording=True):
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error))
        ours = (address, "blob:", "data:")
        tab.on("request", lambda asked: asked.url.startswith(ours) or faults.append(asked.url))
        tab.goto(f"{address}#recordings" if recording else address)
        if recording:
            tab.get_by_text("bridge.wav").click()
        tab.wait_for_selector(".turn" if recording else "#everyone tr")
        return tab

    with browser.new_context() as context:
        yield open_tab
    assert not faults


def outcome(tab):
    tab.wait_for_function("() => /[^…]$/.test(document.getElementById('status').textContent)")
    return tab.inner_text("#status")


def answer(tab, name):
    tab.wait_for_selector("dialog[open]")
    tab.keyboard.insert_text(name)
    press(tab, "Enter")
    tab.wait_for_selector("dialog[open] #name", state="hidden")


def exported(source="archive.h5"):
    """Each word with its speaker, as `turns` would write them."""
    named = read_transcript("texts/bridge.json").with_speakers(Turns(source).of("bridge"))
    lines = [line for line in named if not line.is_withheld]
    return [[word, line.speaker or ""] for line in lines for word in line.text.split()]


def edit(http, address, **change):
    version = http.get(f"{address}state").json()["version"]
    return http.post(f"{address}edit", json={"version": version, **change})


def test_the_command_prints_its_address_first_and_stops_quietly(bridge, http):
    command = [sys.executable, "-m", "spkframe", "review", "bridge.csv", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        try:
            address = server.stdout.readline().strip()
            assert urlsplit(address).hostname == "127.0.0.1" and http.get(address).ok
            with pytest.raises(SpkframeError, match="Choose another, or leave out --port"):
                listening(Reviewed(Path("bridge.csv"), None, False, 1), urlsplit(address).port)
        finally:
            server.send_signal(signal.SIGTERM)
        assert server.communicate() == ("", "")


def test_it_answers_only_its_own_page(serve, http):
    address = serve()
    origin = address.rsplit("/", 2)[0]
    undo = {"kind": "undo", "version": ""}
    for url in (origin, f"{origin}/people", f"{origin}/é/people", f"{address[:-2]}/people"):
        assert http.get(url).status_code == 403
    for headers in (
        {"Host": f"other.example:{urlsplit(address).port}"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert http.get(f"{address}people", headers=headers).status_code == 403
        assert http.post(f"{address}edit", json=undo, headers=headers).status_code == 403
    assert http.post(f"{address}edit", data=json.dumps(undo)).status_code == 415
    assert http.post(f"{address}edit", json={"kind": "other"}).status_code == 400
    for name in ("bridge.wav", "..%2Fbridge.wav", "archive.h5"):
        assert not http.get(f"{address}audio/{name}").ok
    assert http.get(f"{address}people").headers["Cache-Control"] == "no-store"
    assert serve().split("/")[3] != address.split("/")[3]


def test_a_removal_reaches_all_that_is_served(serve, http, bridge):
    address = serve()
    (key,) = bridge.store.read().recordings
    assert http.get(f"{address}search", params={"query": "FERRY"}).json()["hits"]
    assert http.get(f"{address}audio/{key}", headers={"Range": "bytes=9-18"}).status_code == 206
    assert edit(http, address, kind="remove", name="Guest").ok
    assert not http.get(f"{address}search", params={"query": "ferry"}).json()["hits"]
    kinds = ("page.html", "transcript.json", "transcript.vtt", "times.csv")
    for path in (f"recording/{key}", *(f"export?recording={key}&kind={kind}" for kind in kinds)):
        text = http.get(address + path).text
        assert "Host" in text and "Guest" not in text and " ferry" not in text
    samples, rate = soundfile.read(io.BytesIO(http.get(f"{address}audio/{key}").content))
    assert samples[rate : 4 * rate].any() and not samples[5 * rate : 11 * rate].any()


def test_an_edit_waits_only_briefly_for_another_command(serve, http, bridge, monkeypatch):
    monkeypatch.setattr(store, "PATIENCE_SECONDS", 0.05)
    with bridge.store.file.locked():
        refusal = edit(http, serve(), kind="rename", old="Host", new="Ann")
    assert "another command" in refusal.json()["error"] and cast(bridge)["bridge"][0] == "Host"


def test_all_transcripts_are_exported_together(serve, http, bridge, record):
    bridge.add(record("a", 2))
    packed = http.get(f"{serve()}export?kind=transcript.txt").content
    text = zipfile.ZipFile(io.BytesIO(packed)).read("bridge.named.txt").decode()
    assert text.startswith("[00:00:00] Host: Thanks for coming in.")


@pytest.mark.parametrize("suffix", [".csv", ".rttm", ".json"])
def test_a_file_of_turns_is_edited_and_undone_to_the_byte(serve, http, suffix):
    (path,) = Turns("bridge.csv").save(f"turns{suffix}")
    path.write_bytes(before := path.read_bytes() + b"\n")
    assert edit(http, serve(path), kind="rename", old="Host", new="<none>").ok
    assert edit(http, serve(path), kind="rename", old="<none>", new=NAME).ok
    assert list(Turns(path).speakers) == ["Guest", NAME]
    edit(http, serve(path), kind="undo")
    assert edit(http, serve(path), kind="undo").ok and path.read_bytes() == before
    edit(http, serve(path), kind="rename", old="Host", new="Ann")
    path.write_text(changed := path.read_text().replace("Guest", "Bob"))
    assert not edit(http, serve(path), kind="undo").ok and path.read_text() == changed


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "file,start,end,speaker,remark\nbridge.wav,0,1,Ann,mine\n"),
        ("t.rttm", ";; mine\nSPEAKER bridge 1 0 1 <NA> <NA> Ann <NA> <NA>\n"),
        ("t.rttm", "SPEAKER bridge 1 0 1 <NA> <NA> Ann 0.9 <NA>\n"),
        ("bridge.json", '[{"start": 0, "end": 1, "speaker": "Ann", "text": "mine"}]'),
    ],
)
def test_a_file_that_holds_more_than_turns_is_refused(serve, put, name, text):
    with pytest.raises(SpkframeError, match="more than turns"):
        serve(put(name, text))


def test_any_run_of_words_moves_and_no_other_word_does():
    lines, rng = read_transcript(SAMPLE / "bridge.json"), random.Random(0)
    turns = Turns(SAMPLE / "bridge.csv").of("bridge")

    def spoken():
        named = lines.with_speakers(turns)
        return [(w, line.speaker) for line in named for w in line.spoken if w.text.strip()]

    for _ in range(40):
        words, speakers = map(list, zip(*spoken(), strict=True))
        first = rng.randrange(len(words))
        last, name = min(first + rng.choice([0, 0, 1, 5]), len(words) - 1), rng.choice("XYZ")
        edges = words[first][1:], words[last][1:]
        new, inseparable = with_words_given(lines.lines, turns, *edges, name)
        turns = replace(turns, turns=new)
        speakers[first : last + 1] = [name] * (last + 1 - first)
        assert ([speaker for _, speaker in spoken()], inseparable) == (speakers, 0)


def test_after_moving_each_turn_the_page_shows_what_an_export_holds(serve, visit):
    tab = visit(serve())
    for turn in Turns("bridge.csv").of("bridge"):
        before = exported()
        tab.locator(f".bar[title^='{turn.speaker}, 0:{turn.start:05.2f}']").click()
        press(tab, "2" if turn.speaker == "Host" else "1")
        assert outcome(tab).startswith("Saved.")
        assert tab.evaluate(WORDS_AND_SPEAKERS) == exported() != before
    tab.click("#export")
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Transcript (JSON)").click()
    lines = read_transcript(download.value.path())
    assert [[word, line.speaker] for line in lines for word in line.text.split()] == exported()


def test_a_sentence_words_and_time_are_given_and_undone_by_any_focus(serve, visit):
    tab, before = visit(serve()), exported()
    tab.get_by_text("rust").click()
    press(tab, "g")
    answer(tab, NAME)
    assert outcome(tab).startswith("Saved.") and not tab.locator("b").count()
    assert " ".join(word for word, name in exported() if name == NAME) == chosen_text(tab)

    first, last = (tab.get_by_text(word).bounding_box() for word in ("long", "does"))
    tab.mouse.move(first["x"] + 1, first["y"] + 5)
    tab.mouse.down()
    tab.mouse.move(last["x"] + last["width"] - 1, last["y"] + 5, steps=3)
    tab.mouse.up()
    tab.click("#zoom-in")
    press(tab, "3")
    assert outcome(tab).startswith("Saved.")
    assert [word for word, name in exported() if name == NAME][:3] == ["long", "does", "We"]

    tab.fill("#from", "0:42")
    tab.fill("#to", "43.5")
    press(tab, "Enter", "2")
    assert outcome(tab).startswith("Saved.") and exported()[-1] == ["you.", "Guest"]

    tab = visit(serve())  # Undoing survives a restart.
    tab.click("#undo")
    assert "Took back" in outcome(tab)
    press(tab, "Enter", "Control+z", "Control+z")
    tab.wait_for_selector("#undo:disabled")
    assert "Took back" in outcome(tab) and exported() == before == tab.evaluate(WORDS_AND_SPEAKERS)


def test_a_drag_that_ends_below_the_list_chooses_no_word_out_of_sight(serve, visit):
    tab = visit(serve())
    word, keys = tab.get_by_text("rust").bounding_box(), tab.locator("#keys").bounding_box()
    tab.mouse.move(word["x"] + 9, word["y"] + 5)
    tab.mouse.down()
    tab.mouse.move(word["x"] + 30, word["y"] + 5)
    tab.mouse.move(keys["x"] + 300, keys["y"] + 8)
    tab.mouse.up()
    assert chosen_text(tab).startswith("rust") and not chosen_text(tab).endswith("Thank you.")


def test_quick_edits_are_all_saved_before_the_page_says_so(serve, visit, bridge):
    tab = visit(serve())
    press(tab, "r")
    answer(tab, "Typo")
    assert outcome(tab).startswith("Saved.")
    # The first edit is held back, so that all are still waiting when another view is asked for.
    held = []
    tab.route("**/edit*", lambda route: held.append(route), times=1)
    press(tab, "Control+z", "ArrowDown", "ArrowDown", *["1", "ArrowDown"] * 3)
    tab.click("nav >> text=People")
    tab.wait_for_url("**#people")
    assert tab.inner_text("#status") == "Saving…"
    held[0].continue_()
    tab.wait_for_selector("#everyone tr")
    assert outcome(tab).startswith("Saved.")
    assert {name for _, name in exported()[:31]} == {"Host"}
    assert cast(bridge) == {"bridge": ["Host", "Guest"]}


def test_an_edit_from_elsewhere_shows_and_is_never_overwritten(serve, visit, bridge):
    tab = visit(serve())
    bridge.rename("Guest", "Bob")
    tab.wait_for_selector(".turn >> text=Bob")
    press(tab, "r")
    Turns("archive.h5").edit([("Host", "Bob"), ("Bob", "Host")])
    answer(tab, "Ann")
    assert outcome(tab).startswith("Not saved") and cast(bridge) == {"bridge": ["Bob", "Host"]}
    assert tab.evaluate(WORDS_AND_SPEAKERS) == exported()
    serve.servers[0].shutdown()
    serve.servers[0].server_close()
    tab.route("**/edit*", lambda route: route.abort())
    press(tab, "g")
    answer(tab, "Cy")
    assert "may not have been saved" in outcome(tab)


def test_people_are_heard_named_merged_and_dismissed(serve, visit, bridge, record, put):
    for stem, name in (("a", "person 8"), ("b", "person 9")):
        bridge.add(put("t.csv", f"file,start,end,speaker\n{record(stem, 3)},0.5,6.5,{name}\n"))
    tab = visit(serve(), recording=False)
    with tab.expect_response("**/sample*") as response:
        tab.get_by_label("Hear Guest").click()
    assert response.value.ok
    tab.get_by_role("button", name="Two people").click()
    assert "are two people" in outcome(tab) and not bridge.duplicates()
    press(tab, "Control+z")
    tab.locator("#pairs:not([inert]) >> text=Merge into").click()
    tab.wait_for_selector("#status >> text=Merged 'person 9' into 'person 8'")

    tab.get_by_title("Name person 8").click()
    answer(tab, "Host")
    tab.get_by_role("button", name="Cancel").click()
    assert outcome(tab) == "Nothing changed." and cast(bridge)["b"] == ["person 8"]
    tab.locator("tr", has_text="person 8").get_by_text("Remove").click()
    tab.get_by_text("Remove for good").click()
    assert "Removed 'person 8'" in outcome(tab) and cast(bridge)["b"] == []


def test_a_hit_plays_and_every_view_is_readable_when_narrow_or_dark(serve, visit):
    tab = visit(serve(), recording=False)
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.emulate_media(color_scheme="dark")

    def is_readable(selector):
        width = tab.evaluate("document.documentElement.scrollWidth")
        return width == 360 and contrast(tab, selector) >= 4.5

    assert is_readable("#everyone button, #everyone a, nav a")
    press(tab, "/")
    tab.keyboard.insert_text("ferry will")
    press(tab, "Enter")
    tab.wait_for_selector(".hit")
    assert is_readable(".hit span")
    tab.click(".hit")
    tab.wait_for_function("() => document.querySelector('audio').currentTime > 30")
    assert chosen_text(tab) == "A ferry will run until then."
    assert is_readable(".word.chosen, #lanes .name")
