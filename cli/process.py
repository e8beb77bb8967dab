"""How each of our programs starts and ends."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

ERROR, INTERRUPTED, BROKEN_PIPE = 2, 130, 141


def finish(program: Callable[[], int]) -> NoReturn:
    """Run the program, and exit with its status."""
    # A run makes few reference cycles and ends soon; collecting and freeing would cost it a tenth.
    gc.disable()
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has it ignored
            signal.signal(number, signal.default_int_handler)  # so that temporary files go
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115 - it was closed
    try:
        status = program()
        if status != BROKEN_PIPE:
            with suppress(OSError):  # what is left after a failure, which has had its message
                sys.stdout.flush()
    except BrokenPipeError:
        status = BROKEN_PIPE
    except KeyboardInterrupt:
        status = INTERRUPTED
    os._exit(status)
