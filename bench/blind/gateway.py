"""An API gateway with the habits of real ones: gateway.py HOST PORT UPSTREAM HABITS_AS_JSON."""

import json
import random
import sys
import time
import uuid
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    upstream: str
    habits: dict[str, Any]

    def do_GET(self) -> None:
        self.forward(None)

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "messages" in body:
            time.sleep(self.habits.get("check_s", 0) * random.uniform(0.8, 1.2))
            if self.habits.get("stamp"):
                first = body["messages"][0]
                first["content"] = f"{uuid.uuid4().hex[:6]} is this request's id. {first['content']}"
            body |= self.habits.get("fields", {})
        self.forward(json.dumps(body).encode())

    def forward(self, body: bytes | None) -> None:
        connection = HTTPConnection(self.upstream)
        connection.request(self.command, self.path, body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.getheader("Content-Type", "text/plain"))
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        held, flushed = b"", 0.0
        while data := reply.read1():
            held += data
            due = time.monotonic() - flushed >= self.habits.get("flush_s", 0)
            if due and len(held) >= self.habits.get("flush_bytes", 0):
                self.wfile.write(chunk(held))
                held, flushed = b"", time.monotonic()
        self.wfile.write((chunk(held) if held else b"") + chunk(b""))
        connection.close()


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


if __name__ == "__main__":
    Handler.upstream, Handler.habits = sys.argv[3], json.loads(sys.argv[4])
    ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
