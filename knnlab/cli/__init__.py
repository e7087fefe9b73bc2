"""The `knnlab` command."""

from __future__ import annotations

import io
import signal
import sys
from collections.abc import Sequence

from knnlab.cli.parser import make_parser
from knnlab.system.errors import BuildError, MissingData
from knnlab.system.files import handling_stops, in_plain_words


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command; return its exit status."""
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
    except (ValueError, MissingData, BuildError) as error:
        message = str(error)
    except KeyboardInterrupt:
        print("knnlab: interrupted; earlier results are untouched", file=sys.stderr)
        return 130
    else:
        return 0
    print("knnlab:", message, file=sys.stderr)
    return 1
