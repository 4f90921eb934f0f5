"""A network namespace behind a delay line. It holds packets, so TCP itself sees the distance and the loss."""

import fcntl
import os
import random
import select
import struct
import subprocess
import threading
import time
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass

NEAR_ADDRESS, FAR_ADDRESS = "10.213.77.1", "10.213.77.2"
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x1, 0x1000
TCP, SYN = 6, 0x02


@dataclass(frozen=True)
class Route:
    round_trip: float = 0.0
    loss: float = 0.0  # of packets from the server
    drops_first_syn: bool = False


def ip(words: str) -> None:
    subprocess.run(["ip", *words.split()], check=True, capture_output=True)


class Link:
    def __init__(self, undo: ExitStack) -> None:
        space = f"blind{os.getpid()}"
        self.enter = ["ip", "netns", "exec", space]
        self.route = Route()
        self.random = random.Random(1)
        self.knocked: set[bytes] = set()
        ip(f"netns add {space}")
        undo.callback(ip, f"netns del {space}")
        self.near, self.far = os.open("/dev/net/tun", os.O_RDWR), os.open("/dev/net/tun", os.O_RDWR)
        for device, name in (self.near, f"{space}a"), (self.far, f"{space}b"):
            undo.callback(os.close, device)
            fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN | IFF_NO_PI))
        ip(f"link set {space}b netns {space}")
        ip(f"addr add {NEAR_ADDRESS}/30 dev {space}a")
        ip(f"-n {space} addr add {FAR_ADDRESS}/30 dev {space}b")
        for words in (
            f"link set {space}a up",
            f"-n {space} link set {space}b up",
            f"-n {space} link set lo up",
        ):
            ip(words)
        self.closed = threading.Event()
        thread = threading.Thread(target=self.carry)
        thread.start()
        undo.callback(thread.join)
        undo.callback(self.closed.set)

    def drops(self, source: int, packet: bytes) -> bool:
        if source == self.far:
            return self.random.random() < self.route.loss
        segment = packet[(packet[0] & 0xF) * 4 :]
        if self.route.drops_first_syn and packet[0] >> 4 == 4 and packet[9] == TCP and segment[13] == SYN:
            ports = segment[:4]
            first = ports not in self.knocked
            self.knocked.add(ports)
            return first
        return False

    def carry(self) -> None:
        held: deque[tuple[float, int, bytes]] = deque()
        while not self.closed.is_set():
            wait = max(0, held[0][0] - time.monotonic()) if held else 0.2
            for source in select.select([self.near, self.far], [], [], wait)[0]:
                packet = os.read(source, 65536)
                if not self.drops(source, packet):
                    target = self.far if source == self.near else self.near
                    held.append((time.monotonic() + self.route.round_trip / 2, target, packet))
            while held and held[0][0] <= time.monotonic():
                os.write(*held.popleft()[1:])
