"""How answers about voices are printed. This loads numpy, so commands import it when they run."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import spkframe
from spkframe._utils.errors import AudioError
from spkframe._utils.text import counted, visible
from spkframe.cli.printing import exit_if_errors, print_csv, print_json, print_table, say
from spkframe.library.results import Identification, Match, Verification, VoiceFound, likelihood

if TYPE_CHECKING:
    from spkframe.conversations.archive.finding import Appearance
    from spkframe.library.live import Change

LISTED_SCORES = 5
"""How many speakers' scores `identify --json` lists."""
SHOWN_TURNS = 3
SHOWN_NEAR_MISSES = 10


def with_listed_scores(answer: Identification) -> Identification:
    """Only the best are printed. All of a large library's, for many files, would fill memory."""
    return replace(answer, scores=dict(islice(answer.scores.items(), LISTED_SCORES)))


def print_answers(
    answers: Mapping[str, Identification | Verification | AudioError],
    headings: list[str],
    as_json: bool,
    as_csv: bool,
) -> None:
    """Of `identify` or `verify`, by file. It exits with 1 if a file could not be judged."""
    if as_json or as_csv:
        records = [{"file": file, **_fields(answer)} for file, answer in answers.items()]
        if as_json:
            print_json(records)
        else:
            print_csv([row for record in records for row in _csv_rows(record)])
    else:
        rows = []
        for file, answer in answers.items():
            if isinstance(answer, Identification):
                rows += [[file, *_voice_cells(voice, answer)] for voice in answer.speakers]
            elif isinstance(answer, Verification):
                rows.append([file, *_verification_cells(answer)])
        if rows:
            print_table(headings, rows, numbers=(2, 3))
    exit_if_errors(answer for answer in answers.values() if isinstance(answer, AudioError))


def _fields(answer: Identification | Verification | AudioError) -> dict[str, Any]:
    return {"error": str(answer)} if isinstance(answer, AudioError) else asdict(answer)


def _csv_rows(record: dict[str, Any]) -> list[dict[str, Any]]:
    """A row for each voice in the file."""
    if "error" in record:
        return [record]
    flat = {key: value for key, value in record.items() if key not in ("scores", "speakers")}
    voices = record.get("speakers", [flat])
    return [flat | voice | {"notes": "; ".join(voice["notes"])} for voice in voices]


def _voice_cells(voice: VoiceFound, answer: Identification) -> list[str]:
    label = voice.label
    if len(answer.speakers) > 1:
        label += f" ({voice.seconds:.0f} s)"
    threshold = "none" if voice.threshold is None else f"{voice.threshold:+.2f}"
    return [label, f"{voice.score:+.2f}", threshold, ", ".join(_notes(voice))]


def _notes(voice: VoiceFound) -> list[str]:
    if voice.speaker is None:
        return [voice.closest_note, *voice.notes]
    return list(voice.notes)


def _verification_cells(answer: Verification) -> list[str]:
    decision = "accept" if answer.accepted else "reject"
    notes = list(answer.notes)
    if not answer.accepted and answer.probability is not None:
        notes.insert(0, likelihood(answer.probability, answer.prior))
    return [decision, f"{answer.score:+.2f}", f"{answer.threshold:+.2f}", ", ".join(notes)]


def print_changes(changes: "list[Change]", stream_start: float, as_json: bool) -> None:
    """Lines of `identify --live`, from a stream that began at this second of the input."""
    for time, answer in changes:
        seconds, start, end = (round(stream_start + t, 2) for t in (time, answer.start, answer.end))
        if as_json:
            fields = asdict(with_listed_scores(answer)) | {"start": start, "end": end}
            print(json.dumps({"time": seconds, **fields}, allow_nan=False), flush=True)
        else:
            voice = answer.speakers[0]
            turn = f"turn from {start:.1f} s" + (f" ended at {end:.1f} s" if answer.final else "")
            line = f"{seconds:7.1f} s  {voice.label}: score {voice.score:+.2f}"
            print(visible(", ".join([line, turn, *_notes(voice)])), flush=True)


def print_explanation(explanation: "spkframe.Explanation", file: Path, picture: Path) -> None:
    answer = explanation.identification
    compared = explanation.speakers
    first_is_ahead = explanation.balance.mean(axis=0) > 0  # [moment]
    share = explanation.weights @ first_is_ahead
    print(visible(f"{file}: {', '.join(voice.label for voice in answer.speakers)}"))
    if len(answer.speakers) > 1:
        for voice in answer.speakers:
            print(f"  {voice}")
        rival = compared[1] if len(compared) > 1 else "anyone else"
        print(visible(f"The audio favours {compared[0]} over {rival} {share:.0%} of the time."))
    else:
        for name, ahead in zip(compared, (share, 1 - share), strict=False):
            score = answer.scores[name]
            print(visible(f"  {name}: score {score:+.2f}, ahead {ahead:.0%} of the time"))
        if answer.speaker is None and answer.probability is not None:
            print(visible(f"  {answer.speakers[0].closest_note}"))
    if len(answer.speakers) == 1 and answer.notes:
        print(visible(f"Limited by: {', '.join(answer.notes)}."))
    print(visible(f"Picture: {picture}"))


def print_match(answer: Match, first: str, second: str) -> None:
    print(_verdict(answer))
    for file, voices in zip((first, second), answer.voices, strict=True):
        if voices > 1:
            print(visible(f"{file} has {voices} voices."))
    print(f"Log-likelihood ratio {answer.llr:+.2f}; one person above {answer.threshold:+.2f}.")
    if not answer.same and answer.probability is not None:
        print(f"One person is {likelihood(answer.probability, answer.prior)}.")
    if answer.population:
        print(visible(f"Calibrated on {answer.population}."))
    if answer.notes:
        print(f"Limited by: {', '.join(answer.notes)}.")


def _verdict(answer: Match) -> str:
    one_voice_in_each = answer.voices == (1, 1)
    if answer.same:
        return "The same person" if one_voice_in_each else "Someone speaks in both"
    if answer.llr <= 0:
        return "Different people"
    if one_voice_in_each:
        return "Not sure enough to say that they are one person"
    return "Not sure enough that someone speaks in both"


def print_appearances(appearances: "list[Appearance]", as_json: bool, as_csv: bool) -> None:
    """Of `find`: the best voice of every recording, with the closest first."""
    if as_json:
        print_json([appearance.as_dict() for appearance in appearances])
    elif as_csv and appearances:
        print_csv([_appearance_record(appearance) for appearance in appearances])
    elif as_csv:
        print("file,speaker,llr,accepted,turns,probability,prior,population,near_miss,notes")
    else:
        _print_found_and_near_misses(appearances)


def _appearance_record(appearance: "Appearance") -> dict[str, object]:
    times = " ".join(f"{turn.start:.2f}-{turn.end:.2f}" for turn in appearance.turns)
    return appearance.as_dict() | {"turns": times, "notes": "; ".join(appearance.notes)}


def _print_found_and_near_misses(appearances: "list[Appearance]") -> None:
    accepted = [appearance for appearance in appearances if appearance.accepted]
    near_misses = [appearance for appearance in appearances if appearance.near_miss]
    if shown := accepted + near_misses[:SHOWN_NEAR_MISSES]:
        headings = ["File", "Speaker", "LLR", "Answer", "Time", "Speaks at"]
        print_table(headings, map(_appearance_cells, shown), numbers=(2, 4))
    summary = f"Found in {len(accepted):,} of {counted(len(appearances), 'recording')}."
    if near_misses:
        summary += f" {len(near_misses):,} more came near, but not near enough: listen to check."
    if len(near_misses) > SHOWN_NEAR_MISSES:
        summary += " --csv lists them all."
    if appearances:
        closest = appearances[0]
        if not accepted and closest.probability is not None:
            summary += (
                f" The closest is {closest.speaker} in {closest.file}, at {closest.llr:+.1f} "
                f"({likelihood(closest.probability, closest.prior)})."
            )
        if closest.population:
            summary += f" Calibrated on {closest.population}."
    say(summary)


def _appearance_cells(appearance: "Appearance") -> list[str]:
    from spkframe.conversations.timeline import clock

    llr = "" if appearance.llr is None else f"{appearance.llr:+.1f}"
    answer = ", ".join(["found", *appearance.notes])
    if not appearance.accepted:
        answer = f"near miss ({likelihood(appearance.probability or 0, appearance.prior)})"
    turns = appearance.turns
    talking_time = clock(sum(turn.end - turn.start for turn in turns))
    starts = ", ".join(clock(turn.start) for turn in turns[:SHOWN_TURNS])
    if len(turns) > SHOWN_TURNS:
        starts += f" and {len(turns) - SHOWN_TURNS} more"
    return [appearance.file, appearance.speaker, llr, answer, talking_time, starts]
