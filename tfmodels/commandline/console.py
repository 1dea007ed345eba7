"""Running a command: notes, warnings and errors on stderr, and the exit status."""

import argparse
import atexit
import errno
import gc
import logging
import os
import shlex
import shutil
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tfmodels.errors import HeldError, TfmodelsError, TfmodelsWarning

_Work = Callable[[argparse.Namespace], int | None]

_RESUME = " Run the same command with --resume to go on."


def make_parser(name: str, description: str | None) -> argparse.ArgumentParser:
    """Returns a command's parser, with `--verbose`."""
    # Without abbreviations, a new flag can never break a script that shortened an old one.
    parser = argparse.ArgumentParser(prog=f"tfmodels {name}", description=description, allow_abbrev=False)
    parser.add_argument("--verbose", action="store_true", help="show TensorFlow's messages, and tracebacks")
    return parser


def command(parser: argparse.ArgumentParser, work: _Work) -> Callable[..., int]:
    """Returns a command's `main`, which takes its arguments (by default, the process's) and returns its exit status."""
    return lambda argv=None: run(work, parser.parse_intermixed_args(argv))


def run(work: _Work, flags: argparse.Namespace) -> int:
    """Calls a command and returns its exit status: 1 for a held model, 2 for bad input, 130 after Ctrl-C."""
    logger, handler = logging.getLogger("tfmodels"), _NoteHandler()
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    # Importing and tracing make millions of lasting objects, which the collector would scan again and again.
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if flags.verbose:
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "0"
    else:
        for name in ("tensorflow", "absl", "huggingface_hub", "matplotlib"):
            logging.getLogger(name).setLevel(logging.ERROR)
        os.environ["HF_HUB_VERBOSITY"] = "error"  # its client sets its own level as it is imported
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _warning_printer(flags.verbose)
            status = work(flags) or 0
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        _say(f"Interrupted.{_RESUME if hasattr(flags, 'resume') else ''}")
        return 130
    except HeldError as error:
        sys.stdout.flush()
        _say(str(error).replace(": tfmodels ", f": {program('tfmodels')} "))
        return 1
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        message = str(getattr(error, "message", error))
        # Each library has its own exception for a full disk, but all quote the system's words.
        no_room = any(os.strerror(code) in message for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))
        if not (no_room or isinstance(error, (TfmodelsError, OSError, *_tensorflow_file_errors()))):
            raise
        if flags.verbose:
            traceback.print_exc()
        if no_room:
            cause = message.splitlines()[0].rpartition("}} ")[2]  # without TensorFlow's names for its op
            message = f"{cause.rstrip('.')}. Make room on the disk.{_RESUME if hasattr(flags, 'resume') else ''}"
        _say(f"error: {message}")
        return 2
    finally:
        gc.set_threshold(*thresholds)
        atexit.register(gc.freeze)
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say(record.getMessage())


def _warning_printer(verbose: bool) -> Callable[..., None]:
    seen = set()

    def show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if (verbose or issubclass(category, TfmodelsWarning)) and str(message) not in seen:
            seen.add(str(message))
            _say(f"warning: {message}")

    return show


def _tensorflow_file_errors() -> tuple[type[Exception], ...]:
    """What tf.io.gfile raises for a lack of resources, a path that cannot be written or a lost connection."""
    errors = getattr(sys.modules.get("tensorflow"), "errors", None)
    names = ("ResourceExhausted", "PermissionDenied", "FailedPrecondition", "Unimplemented", "Unavailable", "DataLoss")
    return tuple(getattr(errors, f"{name}Error") for name in names) if errors else ()


def program(name: str) -> str:
    """Returns how to start a program of this environment, which need not be on the PATH."""
    path = Path(sys.executable).with_name(name)
    if shutil.which(name) == str(path) or not path.exists():
        return name
    return shlex.quote(os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path))


def printable(text: str) -> str:
    """Returns text with the control characters that a terminal would obey written as escapes."""
    return "".join(repr(char)[1:-1] if char < " " or "\x7f" <= char <= "\x9f" else char for char in text)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Returns the lines of a table whose columns are as wide as their cells."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def headed(lines: Sequence[tuple[str, str]]) -> str:
    """Returns lines of a heading and a value, with the values under one another."""
    return "\n".join(aligned([(name.ljust(9), value) for name, value in lines]))


def _say(message: str) -> None:
    tqdm.write("\n".join(map(printable, message.split("\n"))), file=sys.stderr)
