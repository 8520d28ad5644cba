"""Runs a system's steps: on a corpus for a run, and on voiceprints for everything else.

Pieces of audio have these names:

span, interval  A start and an end in a recording. A `Span` also has the recording.
excerpt         In a run: an enrolment, a test or some background speech, as a list of spans.
clip            The same outside a run, with the work that has been done on it.
take            Neighbouring spans of one session, joined. The frontend sees one at a time.
side            What is diarized by itself: a recording, or one channel of a call.
passage         About a minute of a side.
stretch         A second or two of one voice, which gets one embedding.
"""
