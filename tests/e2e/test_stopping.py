"""SIGTERM while requests wait for cameras, receivers and clients that say nothing."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from tests.support.network import PATIENCE_S
from tests.support.service import Service


def test_no_request_holds_up_a_stop(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as cameras,
        socket.create_server(("127.0.0.1", 0)) as camera,
        socket.create_server(("127.0.0.1", 0)) as receiver,
        ThreadPoolExecutor() as pool,
        Service(tmp_path) as service,
        socket.create_connection(("127.0.0.1", urlsplit(service.url).port)) as upload,
    ):
        silent = (cameras, camera, receiver)
        many, one, hook = (f"127.0.0.1:{server.getsockname()[1]}" for server in silent)
        channel = service.channel("webhook", url=f"http://{hook}/")["id"]
        rows = [f"Camera {n},rtsp://{many}/{n},admin,secret{n % 20}" for n in range(60)]
        sheet = "\n".join(["name,url,username,password", *rows])
        head = f"Host: 127.0.0.1\r\nAuthorization: Bearer {service.token}\r\nContent-Length: 9999"
        upload.sendall(f"POST /api/v1/detect HTTP/1.1\r\n{head}\r\n\r\nhalf".encode())
        pool.submit(service.http.post, "/api/v1/cameras/import", content=sheet)
        pool.submit(service.http.post, "/api/v1/cameras/probe", json={"url": f"rtsp://{one}/"})
        pool.submit(service.http.post, f"/api/v1/channels/{channel}/test")
        for server in silent:
            server.settimeout(PATIENCE_S)
        calls = [server.accept()[0] for server in silent]

        began_at = time.monotonic()
        service.process.terminate()
        assert (service.process.wait(), time.monotonic() - began_at < 5) == (0, True)
        assert "Traceback" not in service.log()
        for call in calls:
            call.close()
