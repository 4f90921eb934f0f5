"""The proxy follows its upstream's name, in a mount namespace where only our own hosts file is asked."""

import json
import os
import subprocess
import threading

import mocks
import pytest
from client import PATIENCE_S, tool, wait_for
from proxies import CHAT, HELLO

NAME = "model.test"


@pytest.fixture
def hosts(tokentail, tmp_path):
    """The file that the program sees as /etc/hosts."""
    path, switch, launcher = tmp_path / "hosts", tmp_path / "nsswitch.conf", tmp_path / "launcher"
    path.write_text(f"127.0.0.2 {NAME}\n")
    switch.write_text("hosts: files\n")
    binds = f"mount --bind {path} /etc/hosts && mount --bind {switch} /etc/nsswitch.conf"
    mount = f"{tool('unshare')} -rm sh -c '{binds} && exec \"$@\"' sh"
    if subprocess.run(f"{mount} true", shell=True).returncode:
        pytest.skip("this needs a mount namespace")
    launcher.write_text(f'#!/bin/sh\nexec {mount} {tokentail.binary} "$@"\n')
    launcher.chmod(0o755)
    tokentail.binary = str(launcher)
    return path


def point_at(hosts, address):
    """In place, so that no lookup finds the file empty."""
    with hosts.open("r+") as file:
        file.write(address)


def test_it_moves_when_the_old_address_dies(mock, proxy, hosts):
    old = mock([*mocks.answer(), mocks.HANG_UP], host="127.0.0.2")
    new = mock(host="127.0.0.3", port=old.port)
    front = proxy(f"http://{NAME}:{old.port}")
    front.post().read()
    old.close()
    point_at(hosts, "127.0.0.3")
    # A failure to connect asks for the name again, but only once a second.
    wait_for(lambda: front.post().status == 200)
    assert (len(old.posts), len(new.posts)) == (1, 1)


def test_it_moves_while_the_old_address_lives_and_cuts_no_stream(mock, proxy, hosts):
    gate = threading.Event()
    long = mocks.stream(mocks.token("a"), lambda: gate.wait(PATIENCE_S), mocks.finish())
    old = mock(lambda seen: long if seen.body.get("long") else mocks.answer(), host="127.0.0.2")
    new = mock(host="127.0.0.3", port=old.port)
    front = proxy(f"http://{NAME}:{old.port}")
    open_reply, peer = front.post({"long": True}), front.connect()
    point_at(hosts, "127.0.0.3")
    wait_for(lambda: front.post(peer=peer).read() and new.posts)
    gate.set()
    assert open_reply.read() == mocks.token("a") + mocks.finish()
    before = len(old.posts)
    for _ in range(3):
        front.post(peer=peer).read()
    assert len(old.posts) == before
    assert {line["outcome"] for line in front.log(before + 4)} == {"ok"}


def test_a_lookup_that_hangs_holds_up_no_token_and_no_exit(mock, proxy, hosts):
    hosts.unlink()
    os.mkfifo(hosts)
    gate = threading.Event()
    first = mock(mocks.stream(lambda: gate.wait(PATIENCE_S), mocks.token(), mocks.finish()))
    # The lookup of the second upstream waits for the pipe to be opened.
    front = proxy(first.url, "--upstream", f"http://{NAME}:{first.port}", "--race")
    peer = front.connect()
    peer.request("POST", CHAT, json.dumps(HELLO))
    wait_for(lambda: front.metric("hedges_total"))
    gate.set()
    assert peer.getresponse().read() == mocks.token() + mocks.finish()
    wait_for(lambda: release_reader(hosts))
    # A later lookup hangs again.
    for _ in range(3):
        front.post().read()
    assert "4 calls timed" in front.stop()


def release_reader(pipe):
    """Whether anyone was waiting to read it."""
    try:
        os.close(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True
