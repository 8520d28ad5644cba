"""The command line. Commands import what they need when they run, so `--help` is instant."""

import atexit
import gc
import os
import signal
import sys
import traceback
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

from spkframe._utils.errors import SpkframeError, remedy_for
from spkframe._utils.signals import TERMINATING, exiting_on
from spkframe.cli import (
    archive,
    cache,
    conversations,
    corpus,
    experiments,
    library,
    plugins,
    recognition,
    turns,
)
from spkframe.cli.help import CommandsByJob, VoiceCommand, help_width
from spkframe.cli.options import PluginFiles
from spkframe.cli.printing import say, use_utf8

app = typer.Typer(
    cls=CommandsByJob,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _add(
    heading: str, *commands: Callable[..., None], cls: type[VoiceCommand] | None = None
) -> None:
    for command in commands:
        app.command(cls=cls, rich_help_panel=heading)(command)


_add(
    "Recognise voices",
    library.enroll,
    recognition.identify,
    recognition.verify,
    recognition.match,
    recognition.explain,
    library.speakers,
    library.calibrate,
    recognition.embed,
    cls=VoiceCommand,
)
_add(
    "Find who speaks when",
    conversations.diarize,
    conversations.group,
    archive.index,
    archive.find,
    turns.review,
    turns.turns,
    cls=VoiceCommand,
)
_add(
    "Compare methods", experiments.recipe, experiments.compare, experiments.evaluate, corpus.corpus
)
_add("Set up and extend", plugins.models, plugins.plugins, plugins.new_plugin, cache.cache)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"spkframe {version('spkframe')}")
        raise typer.Exit


@app.callback()
def main_options(
    context: typer.Context,
    plugin: PluginFiles = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Speaker recognition: compare methods, identify voices, and see why they matched."""
    if plugin and context.invoked_subcommand in ("cache", "new-plugin"):
        raise SpkframeError(f"`{context.invoked_subcommand}` uses no plugins. Leave out --plugin.")


def main() -> None:
    # We run a thread on each core ourselves. Set before numpy loads, this also speeds its import.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    use_utf8()
    # Imports make many objects that all stay, so frequent collections cost a tenth of a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # A signal that is ignored, as SIGHUP is under `nohup`, stays so.
    signals = [number for number in TERMINATING if signal.getsignal(number) != signal.SIG_IGN]
    try:
        with exiting_on(signals):
            app(prog_name="spkframe", terminal_width=help_width())
    except SpkframeError as error:
        _fail(str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}. {remedy_for(error)}")
    except MemoryError:
        _fail("There is not enough memory. Use fewer --jobs, or smaller models.")
    except Exception as error:
        if isinstance(error, UnicodeEncodeError) and sys.getfilesystemencoding() != "utf-8":
            _fail(f"{error.object}: this locale has no way to spell it. Set PYTHONUTF8=1.")
        raise SystemExit(_short_traceback(error)) from None


def _short_traceback(error: Exception) -> str:
    """If the fault passed through a plugin, the frames that led to that plugin are left out."""
    from spkframe.plugin.registry import registry

    modules = [registered.cls.__module__ for registered in registry().entries.values()]
    plugin_packages = {module.partition(".")[0] for module in modules}
    start = error.__traceback__
    while start:
        module = start.tb_frame.f_globals.get("__name__", "")
        if module.partition(".")[0] in plugin_packages:
            break
        start = start.tb_next
    return "".join(traceback.format_exception(type(error), error, start or error.__traceback__))


def _fail(message: str) -> NoReturn:
    say(f"Error: {message}")
    sys.exit(1)
