"""What comes already trained: networks, which are fetched here, and fitted systems."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NewType

from spkframe._utils.errors import NotOffered, SpkframeError, suggest
from spkframe.plugin.downloads import DownloadFailed, download, downloads_folder, hub_address
from spkframe.plugin.registry import registry

NetworkName = NewType("NetworkName", str)
"""The type of an option that names a registered network. A library with one needs no trust."""


class Network:
    """A pretrained network that `spkframe models` lists and fetches. It is data.

    Required: `name`, `address`, `sha256`, `size` and `licence`. The docstring's first line
    describes it.
    """

    kind: ClassVar[str] = "network"
    name: ClassVar[str]
    address: ClassVar[str]
    """Of the published file, which keeps its name here."""
    sha256: ClassVar[str]
    """Checked when it is downloaded. A user's own copy may be another export, with other bytes."""
    size: ClassVar[int]
    """Bytes."""
    licence: ClassVar[str]

    @classmethod
    def file_name(cls) -> str:
        return cls.address.rpartition("/")[2]

    @classmethod
    def find(cls) -> Path | None:
        """Its file in `$SPKFRAME_MODELS`, or else among the downloads."""
        if folder := os.environ.get("SPKFRAME_MODELS"):
            users_copy = Path(folder, cls.file_name()).expanduser().absolute()
            if users_copy.is_file():
                return users_copy
        downloaded = downloads_folder() / cls.file_name()
        return downloaded if downloaded.is_file() else None

    @classmethod
    def fetch(cls) -> Path:
        """Its file, which is downloaded if it is not on this machine."""
        for other in registry().subclasses(Network).values():
            if other.file_name() == cls.file_name() and other.sha256 != cls.sha256:
                raise SpkframeError(
                    f"The networks '{cls.name}' and '{other.name}' are both kept as "
                    f"{cls.file_name()}. Give one of them a `file_name` of its own."
                )
        try:
            return cls.find() or download(cls.address, cls.file_name(), cls.sha256)
        except DownloadFailed as error:
            raise DownloadFailed(
                f"The network '{cls.name}' did not arrive. {error} Try again later, or put that "
                "file in the folder $SPKFRAME_MODELS."
            ) from None
        except SpkframeError as error:
            raise NotOffered(
                f"The network '{cls.name}' is not on this machine. {error} Run `spkframe models "
                f"--get {cls.name}` when online, or put that file in the folder $SPKFRAME_MODELS."
            ) from None

    @staticmethod
    def named(name: str) -> "type[Network]":
        """The one that a plugin has registered under this name."""
        networks = registry().subclasses(Network)
        if name not in networks:
            raise SpkframeError(f"There is no network '{name}'. {suggest(name, networks)}")
        return networks[name]


@dataclass(frozen=True)
class NetworkInfo:
    """One row of `spkframe models`."""

    name: str
    description: str
    bytes: int
    licence: str
    address: str
    path: Path | None
    """None if it is not on this machine."""


def list_networks() -> list[NetworkInfo]:
    """The pretrained networks that installed plugins know, and where each is on this machine."""
    return [
        NetworkInfo(
            name=name,
            description=(network.__doc__ or "").partition("\n")[0],
            bytes=network.size,
            licence=network.licence,
            address=hub_address(network.address),
            path=network.find(),
        )
        for name, network in sorted(registry().subclasses(Network).items())
    ]


def fetch_network(name: str) -> Path:
    """The file of one of `list_networks()`, which is downloaded if it is not on this machine."""
    return Network.named(name).fetch()


class ReadySystem:
    """A fitted system that needs no background speech. It is data, and implements nothing.

    Required: `name`, and `file`. Optional: `priority` and `networks`.
    A recipe names it in `ready`. A new library takes the highest whose steps can run here.
    """

    kind: ClassVar[str] = "system"
    name: ClassVar[str]
    file: ClassVar[Path]
    """As `spkframe.recipe.save_system` writes it."""
    priority: ClassVar[int] = 0
    networks: ClassVar[tuple[str, ...]] = ()
    """Those that it needs, so that one which a better system failed to fetch is not tried again."""
