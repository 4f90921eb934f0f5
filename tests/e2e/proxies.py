"""A running `tokentail proxy`, and small ways to call it."""

import http.client
import json
import socket

from client import PATIENCE_S, wait_for

CHAT = "/v1/chat/completions"
HELLO = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "stream": True}


class Proxy:
    def __init__(self, client, number, upstream, *options, **spawn_options):
        self.path, self.log_path = (client.folder / f"{name}-{number}.jsonl" for name in ("calls", "log"))
        places = ("--port", 0, "-o", self.path, "--log", self.log_path)
        self.process = client.spawn("proxy", "--upstream", upstream, *places, *options, **spawn_options)
        line = self.process.stderr.readline()
        assert line.startswith("listening on "), line
        self.url = line.split()[-1]
        self.port = int(self.url.rpartition(":")[2])
        self.peers, self.said = [], None

    def connect(self):
        self.peers.append(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S))
        return self.peers[-1]

    def post(self, fields=None, headers=None, path=CHAT, peer=None):
        peer = peer or self.connect()
        peer.request("POST", path, json.dumps(HELLO | (fields or {})), headers or {})
        return peer.getresponse()

    def get(self, path, headers=None):
        peer = self.connect()
        peer.request("GET", path, headers=headers or {})
        text = peer.getresponse().read().decode()
        peer.close()
        return text

    def raw(self, text):
        """All that comes back, up to the close."""
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE_S) as peer:
            peer.sendall(text.encode())
            return b"".join(iter(lambda: peer.recv(1 << 16), b""))

    def metric(self, name):
        lines = self.get("/metrics").splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"tokentail_{name} "))

    def log(self, count):
        wait_for(lambda: self.log_path.read_text().count("\n") >= count)
        return [json.loads(line) for line in self.log_path.read_text().splitlines()]

    def text(self):
        """Of the run file, which is gone for a moment as it is set aside."""
        try:
            return self.path.read_text()
        except FileNotFoundError:
            return ""

    def lines(self, kind):
        return [line for line in map(json.loads, self.text().split("\n")[:-1]) if line["kind"] == kind]

    def stop(self):
        """Returns what it said on standard error."""
        if self.said is None:
            self.process.terminate()
            code = self.process.wait(PATIENCE_S)
            self.said = self.process.stderr.read()
            assert code == 0, self.said
        return self.said

    def close(self):
        for peer in self.peers:
            peer.close()
        self.stop()
