"""The command line. Nothing heavy is imported until a command runs, so that `--help` is instant."""

import atexit
import gc
import sys
from collections.abc import Sequence
from typing import NoReturn

import typer

from vivotrack.cli.app import app
from vivotrack.cli.terminal import complain, insistent_ctrl_c, plain_messages, tidy_termination
from vivotrack.core.errors import InputError

USER_ERROR, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command. Whatever the user can put right ends in one line on stderr and exit status 2."""
    arguments = sys.argv[1:] if arguments is None else arguments
    atexit.register(gc.freeze)  # or Python would spend half a second on collecting numba's objects as it ends
    try:
        with plain_messages(), insistent_ctrl_c(), tidy_termination():
            sys.exit(app(arguments or ["--help"], prog_name="vivotrack", standalone_mode=False) or 0)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except InputError as error:
        complain(str(error))
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        complain(
            f"{error.format_message().rstrip('.')} (see {context.command_path if context else 'vivotrack'} --help)"
        )
    except OSError as error:
        complain(f"{error.filename or 'a file'} cannot be used ({error.strerror or error}): check its path and disk")
    sys.exit(USER_ERROR)
