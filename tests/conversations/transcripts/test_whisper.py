import json

import pytest

from made_up_transcripts import said, segment


def test_whisper_is_split_and_keeps_its_keys(name, saved):
    whole = segment("How are you? Very well", 1.5) | {"id": 7, "tokens": [1, 2], "seek": 0}
    document = json.loads(
        saved(name({"text": "x", "segments": [whole], "language": "en"}), ".json")
    )
    first, second = document.pop("segments")
    assert document == {"text": "x", "language": "en"}
    words = [each | {"speaker": "Ann"} for each in whole["words"][:3]]
    assert first == whole | {"end": 3, "text": " How are you?", "words": words, "speaker": "Ann"}
    words = [each | {"speaker": "Bo"} for each in whole["words"][3:]]
    changes = {"start": 3, "text": " Very well", "words": words, "speaker": "Bo", "tokens": []}
    assert second == whole | changes


def test_faster_whisper_without_words_or_with_tuples(name):
    timed = segment("a b c d", 2)
    timed["words"] = [[each["start"], each["end"], each["word"], 0.9] for each in timed["words"]]
    plain = {"start": 4, "end": 6, "text": " e", "words": None}
    assert said(name([timed, plain])) == [("Ann", "a b"), ("Bo", "c d"), ("Bo", "e")]


def test_whisperx(name, saved):
    whole = segment("It cost 20. 30 is too much", 1.5) | {"speaker": "SPEAKER_00"}
    whole["words"] = [each | {"word": each["word"].strip()} for each in whole["words"]]
    whole["words"][2:4] = [{"word": "20."}, {"word": "30", "speaker": "SPEAKER_00"}]
    whole["chars"] = [{"char": each} for each in whole["text"]]
    named = name({"segments": [whole], "word_segments": whole["words"]})
    assert said(named) == [("Ann", "It cost 20."), ("Bo", "30 is too much")]
    document = json.loads(saved(named, ".json"))
    assert [each["speaker"] for each in document["word_segments"]] == ["Ann"] * 3 + ["Bo"] * 4
    for each in document["segments"]:
        assert "".join(one["char"] for one in each["chars"]) == each["text"]


def whisper_cpp(tokens):
    """Tokens of 400 ms from 1.8 s, as bytes, since they may be parts of characters."""

    def entry(text, start, end):
        return {
            "offsets": {"from": start, "to": end},
            "text": text.decode(errors="surrogateescape"),
        }

    timed = [entry(each, 1800 + 400 * at, 2200 + 400 * at) for at, each in enumerate(tokens)]
    whole = entry(b"".join(tokens), 1800, 1800 + 400 * len(tokens))
    whole["tokens"] = [entry(b"[_BEG_]", 0, 0), *timed, {"text": "[_TT_250]"}]
    text = json.dumps({"result": {}, "transcription": [whole]}, ensure_ascii=False)
    return text.encode(errors="surrogateescape")


def test_whisper_cpp_is_cut_between_words(name, saved):
    named = name(whisper_cpp([b" So", b" won", b"der", b"ful", b" I", b" agree", b"."]))
    assert said(named) == [("Ann", "So wonderful"), ("Bo", "I agree.")]
    second = json.loads(saved(named, ".json"))["transcription"][1]
    assert second["offsets"] == {"from": 3400, "to": 4600}
    assert second["timestamps"] == {"from": "00:00:03,400", "to": "00:00:04,600"}
    assert [each["text"] for each in second["tokens"]] == [" I", " agree", ".", "[_TT_250]"]


def test_whisper_cpp_without_tokens_or_with_half_characters(name, saved):
    plain = {"transcription": [{"offsets": {"from": 3500, "to": 5000}, "text": " Hi"}]}
    assert said(name(plain)) == [("Bo", "Hi")]
    data = "你好很高兴".encode()
    named = name(whisper_cpp([data[:3], data[3:5], data[5:6], data[6:8], data[8:12], data[12:]]))
    assert said(named) == said(name(saved(named, ".json"))) == [("Ann", "你好"), ("Bo", "很高兴")]


def test_whisper_cpp_with_a_segment_for_each_token(name):
    tokens = json.loads(whisper_cpp([b" So", b" won", b"der", b"ful", b".", b" Yes", b"!"]))
    named = name({"transcription": tokens["transcription"][0]["tokens"][1:-1]})
    assert str(named) == "[00:00:01] Ann: So wonderful.\n\n[00:00:03] Bo: Yes!"


def test_a_segment_that_ends_before_it_starts_is_kept(name, saved):
    whole = {"start": 4, "end": 1, "text": " Hi"}
    assert json.loads(saved(name([whole]), ".json")) == [whole | {"speaker": "Bo"}]


def verbose_json(*segments):
    """As OpenAI's API gives it: one list of words, without spaces or punctuation."""
    words = [
        word | {"word": word["word"].strip(" ,.?")} for one in segments for word in one.pop("words")
    ]
    text = "".join(one["text"] for one in segments).strip()
    return {"task": "transcribe", "text": text, "words": words, "segments": list(segments)}


def test_words_beside_the_segments(name, saved):
    document = verbose_json(segment("Hello.", 0), segment("How are you? Well, thanks.", 1.5))
    named = name(document)
    assert said(named) == [("Ann", "Hello."), ("Ann", "How are you?"), ("Bo", "Well, thanks.")]
    written = json.loads(saved(named, ".json"))
    assert [word.pop("speaker") for word in written["words"]] == ["Ann"] * 4 + ["Bo"] * 2
    assert written["words"] == document["words"]
    assert all("words" not in one for one in written["segments"])


@pytest.mark.parametrize("segments", [{}, {"segments": None}, {"segments": []}])
def test_words_alone(name, saved, segments):
    document = verbose_json(segment("Hi. So, how are you, very well. Good", 0.5))
    del document["segments"]
    named = name(document | segments)
    expected = [
        ("Ann", "Hi."),
        ("Ann", "So, how are you,"),
        ("Bo", "very well."),
        ("Bo", "Good"),
    ]
    assert said(named) == said(name(saved(named, ".json"))) == expected
    assert "".join(line.text for line in named) == document["text"]


def test_words_without_a_text_make_short_lines(name):
    words = verbose_json(segment("word " * 500, 0, 0.01))["words"]
    named = name({"words": words})
    assert "".join(line.text for line in named).split() == ["word"] * 500
    assert max(len(line.text) for line in named) < 250


def test_a_listed_word_belongs_to_the_segment_that_has_its_text(name):
    document = verbose_json(segment("Yes.", 0), segment("Go on then. Fine.", 1.5))
    document["segments"][0]["end"] = document["segments"][1]["start"] = 2
    assert said(name(document)) == [("Ann", "Yes."), ("Ann", "Go on then."), ("Bo", "Fine.")]


@pytest.mark.parametrize("has_segments", [True, False])
@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("How are you?", "Fine, thanks."),
        ("HOW ARE YOU?", '"Well, thanks."'),
        ("You?", "\u00bfWell, thanks?"),
        (f"How {'on earth, ' * 9}are you?", "Well, thanks."),
    ],
)
def test_listed_words_still_fit_an_edited_text(name, has_segments, question, reply):
    document = verbose_json(segment("How are you? Well, thanks.", 1.5))
    document["text"] = document["segments"][0]["text"] = f"{question} {reply}"
    if not has_segments:
        del document["segments"]
    assert said(name(document)) == [("Ann", question), ("Bo", reply)]


def test_listed_words_of_a_language_without_spaces(name):
    document = verbose_json(segment("你好 吗 呢 很 好", 1.5, gap=""))
    named = name({"text": "你好吗呢。「很好」", "words": document["words"]})
    assert said(named) == [("Ann", "你好吗呢。"), ("Bo", "「很好」")]
