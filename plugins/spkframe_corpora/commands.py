"""Reads the usual commands of a `wav.scp` as the file and channel that they name.

Nothing is ever run. Any option that is not known to leave the audio as it is gets refused.
"""

import re
import shlex
from pathlib import PurePosixPath

from spkframe.plugin import SpkframeError

HARMLESS = {
    "sph2pipe": re.compile(r"-[pua]"),
    "flac": re.compile(r"-[cds]+|--(?:decode|stdout|silent|totally-silent)"),
}


def file_and_channel(entry: str) -> tuple[str, int | None]:
    """The path and the channel, from 0, of what follows a recording's name."""
    if not entry.endswith("|"):
        quoted = len(entry) > 2 and entry[0] == entry[-1] and entry[0] in "\"'"
        return entry[1:-1] if quoted else entry, None
    refusal = SpkframeError(
        f"'{entry[:200]}' is a command, and commands are never run. Only plain sph2pipe and flac "
        "lines are understood: for any other, convert the audio and list the files."
    )
    try:
        program, *words = shlex.split(entry[:-1])
    except ValueError:
        raise refusal from None
    program = PurePosixPath(program).name
    if program not in HARMLESS or re.search(r"[|;&<>`$]", entry[:-1]):
        raise refusal
    files, channel = [], None
    arguments = iter(words)
    for word in arguments:
        if program == "sph2pipe" and word[:2] in ("-c", "-f"):
            value = word[2:] or next(arguments, "")
            if word[:2] == "-c":
                if value not in ("1", "2"):
                    raise refusal
                channel = int(value) - 1
        elif not HARMLESS[program].fullmatch(word):
            files.append(word)
    if len(files) != 1 or files[0][:1] in ("", "-"):
        raise refusal
    return files[0], channel
