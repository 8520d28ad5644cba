"""Small transcripts in each format."""

TURNS = [(0, 3, "Ann"), (3, 6, "Bo")]
SRT = """1
00:00:00,500 --> 00:00:02,500 X1:40 X2:600
{\\an8}<i>Is x < y & z?</i>
42

2
00:00:03,250 --> 00:00:05,000
[Laughter] Note: it is.

"""
VTT = """WEBVTT - a title
Language: en

STYLE
::cue { color: red }

intro
00:00:00.500 --> 00:00:02.500 align:start
<c.red>Is</c> <i>x &lt; y &amp; z?</i>

NOTE checked
twice

00:00:03.250 --> 00:00:05.000
It <00:00:04.000>is.

"""


def segment(words, start, step=0.5, gap=" "):
    timed = [
        {"word": gap + word, "start": start + step * index, "end": start + step * (index + 1)}
        for index, word in enumerate(words.split())
    ]
    text = "".join(each["word"] for each in timed)
    return {"start": start, "end": timed[-1]["end"], "text": text, "words": timed}


def said(transcript):
    return [(line.speaker, line.text.strip()) for line in transcript]


def subtitles(*cues):
    """SRT, from each cue's start, end and text, within the first minute."""
    return "".join(
        f"{number}\n00:00:{start:06.3f} --> 00:00:{end:06.3f}\n".replace(".", ",") + f"{text}\n\n"
        for number, (start, end, text) in enumerate(cues, 1)
    )
