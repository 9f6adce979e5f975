"""Listening, and stopping without dropping what was accepted."""

import ipaddress
import os
import signal
import socket
import threading
from contextlib import ExitStack, closing
from typing import Any

import uvicorn

from rewardvet.errors import InputError, RunError
from rewardvet.integrations.serving.batcher import Batcher

TOKEN_VARIABLE = "REWARDVET_SERVE_TOKEN"


def read_token() -> str | None:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable() and " " not in token):
        raise InputError(f"{TOKEN_VARIABLE} holds spaces or unusual characters. Set it again.")
    return token or None


def bind(host: str, port: int, token: str | None) -> socket.socket:
    """Take the address before the model loads, so that a clash is reported at once."""
    if not 0 <= port <= 65535:
        raise InputError(f"--port {port}: give 1 to 65535, or 0 for any free port.")
    if token is None and not _is_loopback(host):
        raise InputError(
            f"--host {host} is open to other machines, so it needs a token. "
            f"Put one in the variable {TOKEN_VARIABLE}."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio turns off Nagle's delay only on sockets that name their protocol.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("127.0.0.1" if host == "localhost" else host, port))
    except OSError as error:
        listener.close()
        raise InputError(
            f"{host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from error
    return listener


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def make_server(app: Any) -> uvicorn.Server:
    config = uvicorn.Config(
        app, log_config=None, access_log=False, lifespan="off", ws="none", timeout_keep_alive=75
    )
    return uvicorn.Server(config)


def run(server: uvicorn.Server, listener: socket.socket, batcher: Batcher) -> None:
    """Serve until Ctrl-C or SIGTERM, and then until the requests in hand are answered.

    The reward runs on the calling thread, as it does in `score`. Checkers that time out by signal,
    such as math-verify, work on the main thread only.
    """

    def stop(*_: object) -> None:
        if server.should_exit:  # asked twice
            raise KeyboardInterrupt
        server.should_exit = True

    def listen() -> None:
        with closing(batcher):
            server.run([listener])

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, stop))
        threading.Thread(target=listen, name="rewardvet-http", daemon=True).start()
        batcher.work()
    if not server.should_exit:
        raise RunError("The HTTP server stopped by itself. Start it again.")
