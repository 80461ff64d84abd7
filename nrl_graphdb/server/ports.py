"""Which loopback ports are free, and whose they are. Nothing here connects to a port."""

import os
import socket
from contextlib import ExitStack, suppress

import psutil

from nrl_graphdb.server.configuration import HOST


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        if os.name == "posix":  # as the JVM does, so that connections of a stopped server do not count
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def unused(count: int) -> list[int]:
    """Different ports that are free now."""
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def held_by(process: psutil.Process) -> set[int]:
    with suppress(psutil.NoSuchProcess):
        return {each.laddr[1] for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN}
    return set()
