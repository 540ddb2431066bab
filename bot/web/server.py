"""Serves a WSGI application from a background thread."""

import socket
import threading
from typing import Any
from wsgiref.types import WSGIApplication

from waitress import wasyncore
from waitress.server import create_server

from config.errors import InputError

THREAD_COUNT = 16
MAX_REQUEST_BYTES = 100 * 2**20  # the console accepts uploads; other routes set lower limits


class _StopChannel(wasyncore.dispatcher):
    """Raises SystemExit in the event loop when its peer closes. Waitress handles that like Ctrl-C."""

    def writable(self) -> bool:
        return False

    def handle_read(self) -> None:
        raise SystemExit


class BackgroundServer:
    def __init__(self, app: WSGIApplication, port: int = 0, host: str = "127.0.0.1") -> None:
        self._socket_map: dict[int, Any] = {}
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {host}:{port}; choose another port or host. {error.strerror}."
            ) from error
        self.url = f"http://{host}:{listener.getsockname()[1]}"
        server = create_server(
            app,
            map=self._socket_map,
            sockets=[listener],
            threads=THREAD_COUNT,
            max_request_body_size=MAX_REQUEST_BYTES,
            connection_limit=1000,
            asyncore_use_poll=True,
            clear_untrusted_proxy_headers=False,  # the sign-in throttle identifies clients by X-Forwarded-For
        )
        stop_receiver, self._stop_sender = socket.socketpair()
        _StopChannel(stop_receiver, self._socket_map)
        self._thread = threading.Thread(target=server.run, name="web", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Give running requests up to 5 seconds to finish, then close all sockets."""
        self._stop_sender.close()
        self._thread.join()
        wasyncore.close_all(self._socket_map)
