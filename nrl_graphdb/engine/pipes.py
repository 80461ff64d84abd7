"""A child process's private pipes to its parent."""

import os
import sys
from typing import IO


def claim() -> tuple[IO[bytes], IO[bytes]]:
    """Take standard input and output for messages. Whatever a library prints then goes to the log."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return incoming, outgoing
