"""When a player plays each frame of a track, given timestamps that may jitter, jump or be wrong."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from spkframe_audio.packets import Piece

if TYPE_CHECKING:
    from av import AudioFrame

TOLERANCE_SECONDS = 0.03
"""Containers round their timestamps, so sound that is this near to its time is left unbroken."""
MIN_AGREEING, MAX_AGREEING = 3, 32
"""A jump counts only if the timestamps of the frames that follow it agree."""
MAX_GAP_SECONDS, MAX_OVERLAP_SECONDS = 3600, 0.5
"""A larger jump is a new clock, as where two files were joined, and the sound goes straight on."""


class Timeline:
    """Yields each frame with its start in seconds. Frames never overlap. It can be read once."""

    def __init__(self, pieces: Iterator[Piece], first: float | None, origin: float) -> None:
        """On the container's clock, the track starts at `first`, and the recording at `origin`."""
        self._pieces = pieces
        late = 0.0 if first is None else first - origin
        self.end = late if 0 <= late <= MAX_GAP_SECONDS else 0.0
        self._zero = self._first_zero = origin + late - self.end
        self.lost = 0.0
        """Seconds of holes, gaps and overlaps. A late start loses nothing."""
        self.first_loss = 0.0

    @property
    def length(self) -> float:
        """Seconds read so far, with any jump forward of the clock, which a header counts too."""
        return self.end + max(self._zero - self._first_zero, 0)

    def __iter__(self) -> "Iterator[tuple[float, AudioFrame]]":
        ahead = deque(islice(self._pieces, MAX_AGREEING))
        while ahead:
            piece, jump = ahead[0], self._jump(ahead)
            if jump > 0:
                self.lose(jump)
                self.end += jump
            if jump < -piece.seconds / 2:
                self.lose(piece.seconds)
            else:
                if piece.frame is None:
                    self.lose(piece.seconds)
                else:
                    yield self.end, piece.frame
                self.end += piece.seconds
            ahead.popleft()
            ahead.extend(islice(self._pieces, 1))

    def lose(self, seconds: float) -> None:
        """Counts sound that is missing from here on."""
        if not self.lost:
            self.first_loss = self.end
        self.lost += seconds

    def _jump(self, ahead: deque[Piece]) -> float:
        """Seconds of gap before the next piece, or of overlap if negative."""
        time = ahead[0].time
        if time is None or abs(time - self._zero - self.end) <= TOLERANCE_SECONDS:
            return 0.0
        shifts, position = [], self.end
        for piece in ahead:
            if piece.time is not None:
                shifts.append(piece.time - self._zero - position)
            position += piece.seconds
        jump = min(shifts, key=abs)
        agree = min(shifts) > TOLERANCE_SECONDS or max(shifts) < -TOLERANCE_SECONDS
        clock_stands = shifts[0] - shifts[-1] > (position - self.end) / 2
        if len(shifts) < MIN_AGREEING or not agree or (jump < 0 and clock_stands):
            return 0.0
        is_first_clock_again = abs(self._zero + jump - self._first_zero) <= TOLERANCE_SECONDS
        if is_first_clock_again or not -MAX_OVERLAP_SECONDS <= jump <= MAX_GAP_SECONDS:
            self._zero += jump
            return 0.0
        return jump
