"""The `knnlab` command."""

from __future__ import annotations

import io
import re
import signal
import sys
from collections.abc import Sequence

from knnlab.cli.parser import make_parser
from knnlab.options import command_words, flag_of
from knnlab.system.errors import Advice, BuildError, UserError
from knnlab.system.files import handling_stops, in_plain_words
from knnlab.system.imports import start_quickly


def as_flag(advice: Advice) -> str:
    """Word an error's advice for the command line."""
    if advice.value is None:
        return f"--{flag_of(advice.option)}"
    words = command_words(advice.option, advice.value)
    return " ".join(word if re.fullmatch(r"[\w.,=-]+", word) else f'"{word}"' for word in words)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command; return its exit status."""
    start_quickly()
    args = make_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the console cannot show
    try:
        with handling_stops(signal.default_int_handler):
            args.action(args)
    except OSError as error:
        message = in_plain_words(error)
    except MemoryError:
        message = "out of memory; earlier results are untouched"
    except UserError as error:
        message = error.message(as_flag)
    except (ValueError, BuildError) as error:
        message = str(error)
    except KeyboardInterrupt:
        print("knnlab: interrupted; earlier results are untouched", file=sys.stderr)
        return 130
    else:
        return 0
    print("knnlab:", message, file=sys.stderr)
    return 1
