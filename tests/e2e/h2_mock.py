"""A scripted HTTP/2 server without TLS, for what nginx is too well-behaved to do."""

import contextlib
import socket
import struct
import threading

DATA, HEADERS, RST_STREAM, SETTINGS, GOAWAY, WINDOW_UPDATE = 0, 1, 3, 4, 7, 8
END_STREAM, ACK, END_HEADERS = 1, 1, 4
INTERNAL_ERROR, REFUSED_STREAM = 2, 7
STATUS_200 = b"\x88"


def frame(kind, stream_id, payload=b"", flags=0):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream_id) + payload


def head(stream_id):
    return frame(HEADERS, stream_id, STATUS_200, END_HEADERS)


def data(stream_id, payload, last=False):
    return frame(DATA, stream_id, payload, END_STREAM if last else 0)


def reset(stream_id, code):
    return frame(RST_STREAM, stream_id, struct.pack(">I", code))


def go_away(last_stream_id):
    return frame(GOAWAY, 0, struct.pack(">II", last_stream_id, 0))


class H2Mock:
    """`answer(send, stream_id, number)` is called for each whole request; numbers count from 1."""

    def __init__(self, answer):
        self.answer, self.count = answer, 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.target = [url, "--http", 2, "--api", "openai", "--model", "m", "--warmup", 0, "--no-watch"]
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=(self.listener.accept()[0],), daemon=True).start()

    def serve(self, peer):
        with peer, peer.makefile("rb") as source, contextlib.suppress(OSError):
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            source.read(len(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"))
            peer.sendall(frame(SETTINGS, 0))
            while len(start := source.read(9)) == 9:
                kind, flags, stream_id = struct.unpack(">BBI", start[3:])
                source.read(int.from_bytes(start[:3], "big"))
                if kind == SETTINGS and not flags:
                    peer.sendall(frame(SETTINGS, 0, flags=ACK))
                elif kind == HEADERS and flags & END_STREAM:
                    peer.sendall(head(stream_id) + data(stream_id, b"{}", last=True))
                elif kind == DATA and flags & END_STREAM:
                    self.count += 1
                    self.answer(peer.sendall, stream_id, self.count)
