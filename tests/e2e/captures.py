"""Writes packet captures of made-up connections, with no privilege."""

import ipaddress
import struct

FIN, SYN, ACK = 1, 2, 16


class Connection:
    """`packets` gets (seconds, frame) for each segment that is not `missed`."""

    def __init__(self, packets, client_port, client="10.0.0.2", server="10.0.0.1", port=8000, at=0.0):
        self.packets, self.sent = packets, [2**32 - 200, 77]
        self.ends = [(ipaddress.ip_address(client), client_port), (ipaddress.ip_address(server), port)]
        self.send(0, b"", at, SYN)
        self.send(1, b"", at, SYN | ACK)

    def frame(self, side, payload, flags=ACK):
        (source, source_port), (target, target_port) = self.ends[side], self.ends[1 - side]
        numbers = self.sent[side] % 2**32, self.sent[1 - side] % 2**32
        tcp = struct.pack("!HHIIBBHI", source_port, target_port, *numbers, 0x50, flags, 65535, 0) + payload
        self.sent[side] += len(payload) + bool(flags & (SYN | FIN))
        if source.version == 4:
            head = b"\x08\x00" + struct.pack("!BBHIBBH", 0x45, 0, 20 + len(tcp), 0, 64, 6, 0)
        else:
            head = b"\x86\xdd" + struct.pack("!IHBB", 6 << 28, len(tcp), 6, 64)
        return bytes(12) + head + source.packed + target.packed + tcp

    def send(self, side, payload, at, flags=ACK, missed=False):
        frame = self.frame(side, payload, flags)
        if not missed:
            self.packets.append((at, frame))


def write_pcap(path, packets, snap=262144):
    with open(path, "wb") as file:
        file.write(struct.pack("<IHHQII", 0xA1B2C3D4, 2, 4, 0, snap, 1))
        for at, frame in sorted(packets, key=lambda packet: packet[0]):
            seconds, micro = divmod(round(at * 1e6), 10**6)
            file.write(struct.pack("<IIII", 1_700_000_000 + seconds, micro, len(frame[:snap]), len(frame)))
            file.write(frame[:snap])
    return path


def write_pcapng(path, packets):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack(">II", kind, len(body) + 12) + body + struct.pack(">I", len(body) + 12)

    with open(path, "wb") as file:
        file.write(block(0x0A0D0D0A, struct.pack(">IHHq", 0x1A2B3C4D, 1, 0, -1)))
        file.write(block(1, struct.pack(">HHI", 1, 0, 262144)))
        for at, frame in sorted(packets, key=lambda packet: packet[0]):
            micro = 1_700_000_000 * 10**6 + round(at * 1e6)
            file.write(block(6, struct.pack(">IQII", 0, micro, len(frame), len(frame)) + frame))
    return path
