"""Options given as [value] or [low, high]. A range is drawn from, uniformly, for each take."""

from spkframe.plugin import OptionError, Rng


def check_range(name: str, values: tuple[float, ...]) -> None:
    if len(values) not in (1, 2) or values[0] > values[-1]:
        raise OptionError(f"{name} must be [value] or [low, high], not {list(values)}", name)


def draw(values: tuple[float, ...], rng: Rng) -> float:
    return rng.uniform(values[0], values[-1])
