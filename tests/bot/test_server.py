import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import requests

from bot.web.server import BackgroundServer


def test_stop_finishes_running_requests_and_releases_the_port_and_connections():
    request_started, may_respond = threading.Event(), threading.Event()

    def app(environ, start_response):
        request_started.set()
        may_respond.wait()
        start_response("200 OK", [("Content-Length", "4")])
        return [b"done"]

    server = BackgroundServer(app)
    port = urlsplit(server.url).port
    with socket.create_connection(("127.0.0.1", port), timeout=10) as idle_connection, ThreadPoolExecutor() as pool:
        response = pool.submit(requests.get, server.url, timeout=10)
        assert request_started.wait(10)
        stopping = pool.submit(server.stop)
        may_respond.set()
        stopping.result(timeout=10)
        assert response.result().text == "done"
        assert idle_connection.recv(1) == b""
    server.stop()
    BackgroundServer(app, port).stop()
