"""A scripted HTTP/1.1 server, for the replies that the sim is too well-behaved to send."""

import contextlib
import http.client
import json
import socket
import threading
import time
from dataclasses import dataclass

STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
STREAM_END = b"0\r\n\r\n"
HANG_UP = object()


def reply(status, body, content_type="application/json", headers=""):
    data = (body if isinstance(body, str) else json.dumps(body)).encode()
    head = f"HTTP/1.1 {status} X\r\nContent-Type: {content_type}\r\nContent-Length: {len(data)}\r\n"
    return [f"{head}{headers}\r\n".encode() + data]


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def stream(*parts):
    """A 200 whose body is the bytes among `parts`."""
    return [STREAM_HEAD, *(chunk(part) if isinstance(part, bytes) else part for part in parts), STREAM_END]


def event(value):
    return f"data: {json.dumps(value, ensure_ascii=False)}\n\n".encode()


def token(text="word "):
    return event({"choices": [{"delta": {"content": text}}]})


def finish(reason="stop", **usage):
    last = {"choices": [{"delta": {}, "finish_reason": reason}], "usage": usage or None}
    return event(last) + b"data: [DONE]\n\n"


def answer(tokens=3, **usage):
    return stream(*[token()] * tokens, finish(**usage))


@dataclass
class Seen:
    method: str
    path: str
    headers: http.client.HTTPMessage
    body: dict | None
    connection: int
    raw_body: bytes


class Mock:
    """Each reply is a list of steps: bytes to send, seconds to wait, a function to call, or HANG_UP.

    `post` and the values of `gets` are such lists, or functions from a `Seen` to one.
    """

    def __init__(self, post=None, gets=None, port=0, tls=None, host="127.0.0.1"):
        self.post, self.gets, self.tls = post or answer(), gets or {}, tls
        self.seen, self.closing = [], threading.Event()
        self.listener = socket.create_server((host, port))
        self.port = self.listener.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}"
        self.listener.settimeout(0.02)
        self.acceptor = threading.Thread(target=self.accept, daemon=True)
        self.acceptor.start()

    @property
    def posts(self):
        return [seen for seen in self.seen if seen.method == "POST"]

    def close(self):
        self.closing.set()
        self.acceptor.join()
        self.listener.close()

    def accept(self):
        count = 0
        while not self.closing.is_set():
            with contextlib.suppress(TimeoutError):
                peer, _ = self.listener.accept()
                count += 1
                threading.Thread(target=self.serve, args=(peer, count), daemon=True).start()

    def serve(self, plain, number):
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Clients hang up on bad replies, and that is theirs to do.
        with contextlib.suppress(OSError), plain:
            peer = self.tls.wrap_socket(plain, server_side=True) if self.tls else plain
            with peer, peer.makefile("rb") as source:
                while (seen := self.read(source, number)) and self.play(peer, seen):
                    pass

    def read(self, source, number):
        words = source.readline().decode().split()
        if not words:
            return None
        headers = http.client.parse_headers(source)
        body = source.read(int(headers.get("Content-Length", 0)))
        is_json = body and "urlencoded" not in headers.get("Content-Type", "")
        seen = Seen(words[0], words[1], headers, json.loads(body) if is_json else None, number, body)
        self.seen.append(seen)
        return seen

    def play(self, peer, seen):
        script = self.post if seen.method == "POST" else self.gets.get(seen.path.partition("?")[0])
        for step in script(seen) if callable(script) else script or reply(404, "no such page", "text/plain"):
            if step is HANG_UP:
                return False
            if isinstance(step, bytes):
                peer.sendall(step)
            elif callable(step):
                step()
            else:
                time.sleep(step)
        return seen.headers["Connection"] != "close"
