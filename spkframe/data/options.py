"""Options: the fields of a frozen dataclass, from which validation, help and cache keys come."""

from collections.abc import Callable
from dataclasses import MISSING, Field, dataclass, field, fields
from functools import cache
from typing import (
    Any,
    ClassVar,
    TypeVar,
    cast,
    get_type_hints,
)

from spkframe._utils.errors import OptionError

T = TypeVar("T")


def option(
    default: T,
    help: str,
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    refit: bool = True,
) -> T:
    """Declare an option. With `refit=False`, changing it reuses what the step has learned."""
    metadata = {"help": help, "minimum": minimum, "maximum": maximum, "refit": refit}
    return field(default=default, kw_only=True, metadata=metadata)


def required(help: str) -> Any:
    """Declare an option that has no default."""
    return option(cast(Any, MISSING), help)


@dataclass(frozen=True)
class Configurable:
    """Anything that a recipe names and sets options on. Subclasses are frozen dataclasses.

    An option may be a bool, int, float, str, `Literal`, `Path`, another step (a recipe gives its
    name), a tuple of these, or None.
    """

    name: ClassVar[str]
    kind: ClassVar[str]

    def __post_init__(self) -> None:
        for method in ("options", "check"):  # Needed here, so before the class can be checked.
            if method in vars(self):
                raise option_clash(type(self), method)
        for declared in self.options():
            name, value = declared.name, getattr(self, declared.name)
            low, high = declared.metadata.get("minimum"), declared.metadata.get("maximum")
            for number in value if isinstance(value, tuple) else (value,):
                if not isinstance(number, int | float):
                    continue
                if low is not None and not number >= low:
                    raise OptionError(f"{name} must be at least {low}, not {number}", name)
                if high is not None and not number <= high:
                    raise OptionError(f"{name} must be at most {high}, not {number}", name)
        self.check()

    def check(self) -> None:
        """Raise `SpkframeError` if the options clash, or `OptionError` if one is to blame."""

    def outside_key(self) -> str:
        """Names what its results depend on besides its code, options and state, for the cache."""
        return ""

    @classmethod
    def options(cls) -> list[Field[Any]]:
        return [declared for declared in fields(cls) if declared.init and declared.name != "state"]


def option_clash(cls: type, name: str) -> TypeError:
    """The error for an option whose name the core needs for something else."""
    return TypeError(
        f"{cls.__name__} has an option called '{name}', a name that spkframe uses for something "
        "else. Rename the option. If it is not meant as an option, remove its annotation"
    )


_type_hints: Callable[[type], dict[str, Any]] = cache(get_type_hints)


def option_types(cls: type[Configurable]) -> dict[str, Any]:
    hints = _type_hints(cls)
    return {declared.name: hints[declared.name] for declared in cls.options()}
