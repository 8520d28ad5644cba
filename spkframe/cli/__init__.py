"""The command line. Commands import what they need when they run, so `--help` is instant."""

import atexit
import gc
import os
import signal
import sys
import traceback
from collections.abc import Callable
from typing import Annotated

import typer

from spkframe._utils.errors import SpkframeError, remedy_for
from spkframe._utils.signals import TERMINATING, exiting_on
from spkframe.cli import (
    archive,
    cache,
    calibrate,
    conversations,
    corpus,
    experiments,
    library,
    plugins,
    recognition,
    turns,
)
from spkframe.cli.options import PluginFiles, VoiceCommand
from spkframe.cli.printing import help_width, say, use_utf8

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

command: Callable[..., None]
for command in (experiments.recipe, experiments.compare, experiments.evaluate, corpus.corpus):
    app.command()(command)
for command in (
    library.enroll,
    recognition.identify,
    recognition.verify,
    recognition.match,
    conversations.diarize,
    conversations.group,
    archive.index,
    archive.find,
    turns.turns,
    recognition.explain,
    recognition.embed,
    library.speakers,
    calibrate.calibrate,
):
    app.command(cls=VoiceCommand)(command)
for command in (plugins.models, plugins.plugins, plugins.new_plugin, cache.cache):
    app.command()(command)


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
    if plugin and (name := context.invoked_subcommand) in ("cache", "new-plugin"):
        raise SpkframeError(f"`{name}` uses no plugins. Leave out --plugin.")


def main() -> None:
    # We run a thread on each core ourselves. Set before numpy loads, this also speeds its import.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    use_utf8()
    # Imports make many objects that all stay, so frequent collections cost a tenth of a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # A signal that is ignored, as SIGHUP is under `nohup`, stays so.
    signals = [each for each in TERMINATING if signal.getsignal(each) != signal.SIG_IGN]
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
        # A fault in a plugin starts at the plugin's own code, without the frames that led there.
        raise SystemExit(_from_first_plugin(error)) from None


def _from_first_plugin(error: Exception) -> str:
    from spkframe.plugin.registry import registry

    plugins = {each.cls.__module__.partition(".")[0] for each in registry().entries.values()}
    start = error.__traceback__
    while start and start.tb_frame.f_globals.get("__name__", "").partition(".")[0] not in plugins:
        start = start.tb_next
    return "".join(traceback.format_exception(type(error), error, start or error.__traceback__))


def _fail(message: str) -> None:
    say(f"Error: {message}")
    sys.exit(1)
