"""TLS, HTTP/2 and proxies, through a real nginx and a real tinyproxy in front of the sim."""

import contextlib
import socket
import subprocess
import sys
import threading

import pytest
from client import PATIENCE_S, tool, wait_for
from mocks import HANG_UP, answer, finish, stream, token

FAST = ("--ttft", "2ms", "--gap", "1ms", "--tokens", 5)
NGINX_CONF = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} {listen};
        ssl_certificate {pki}/server.pem; ssl_certificate_key {pki}/server.key;
        {more}
        location / {{ proxy_pass {upstream}; proxy_http_version 1.1; proxy_buffering off; }}
    }}
}}
"""
# What nginx listens for, the options that ask for it, and the version that results.
FRONTS = {
    "https": ("ssl", [], "1.1"),
    "h2": ("ssl http2", [], "2"),
    "h2 declined": ("ssl http2", ["--http", "1.1"], "1.1"),
    "h2c": ("http2", ["--http", "2"], "2"),
}


@pytest.fixture
def daemon(tmp_path_factory):
    """Starts a server from `configure(folder, port)`, which returns its command. Returns the port."""
    started = []

    def start(configure):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        folder = tmp_path_factory.mktemp("daemon")
        process = subprocess.Popen(configure(folder, port), cwd=folder)
        started.append(process)

        def listens():
            assert process.poll() is None
            with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                return True

        wait_for(listens)
        return port

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def nginx(daemon, pki):
    """Returns the arguments with which `run` reaches `upstream` through one of FRONTS."""

    def start(upstream, front, more=""):
        listen, options, _ = FRONTS[front]

        def configure(folder, port):
            conf = NGINX_CONF.format(port=port, listen=listen, pki=pki, more=more, upstream=upstream.url)
            (folder / "nginx.conf").write_text(conf)
            return [tool("nginx"), "-p", folder, "-e", "stderr", "-c", "nginx.conf"]

        scheme = "https" if "ssl" in listen else "http"
        return [f"{scheme}://127.0.0.1:{daemon(configure)}", "--cacert", pki / "ca.pem", *options]

    return start


@pytest.fixture
def tinyproxy(daemon):
    def start(more=""):
        def configure(folder, port):
            (folder / "conf").write_text(f"Port {port}\nListen 127.0.0.1\nLogLevel Critical\n{more}\n")
            return [tool("tinyproxy"), "-d", "-c", "conf"]

        return f"http://127.0.0.1:{daemon(configure)}"

    return start


@pytest.mark.parametrize("front", FRONTS)
def test_a_run_goes_through_nginx_on_one_connection(tokentail, sim, nginx, front):
    run = tokentail.run(*nginx(sim(*FAST), front), "-n", 4)
    assert (run.summary["tokens"]["output"], run.summary["server"]["model"]) == (20, "sim")
    assert {request["http"] for request in run.requests} == {FRONTS[front][2]}
    assert (run.summary["connections"]["opened"], run.summary["protocol"]["transport"]) == (1, "direct")
    assert (run.summary["connections"]["tls_ms"] is None) == (front == "h2c")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux stamps TCP reads")
@pytest.mark.parametrize("front", ["https", "h2", "h2c"])
def test_a_chunk_that_came_while_the_client_was_frozen_keeps_its_true_time(tokentail, sim, nginx, front):
    server = sim("--ttft", "400ms", "--gap", "700ms")
    run = tokentail.start(*nginx(server, front), "-n", 1, "--warmup", 0, "--max-tokens", 2)
    wait_for(lambda: run.lines("protocol"))
    run.freeze(0.6, after_s=0.25)
    errors = run.finish().stamp_errors_us(server)
    # nginx adds its own delay; our clock, read on waking, would be 450 ms late.
    assert len(errors) == 2
    assert max(errors) < 100_000
    assert "user_stamped" not in run.requests[0]


@pytest.mark.parametrize("front", ["https", "h2", "h2c"])
def test_chunks_that_piled_up_behind_a_frozen_client_are_no_stall(tokentail, mock, nginx, front):
    streaming = threading.Event()
    server = mock(stream(*[token(), 0.02] * 5, streaming.set, *[token(), 0.02] * 40, finish()))
    run = tokentail.start(*nginx(server, front), "-n", 1, "--warmup", 0)
    assert streaming.wait(PATIENCE_S)
    run.freeze(0.6)
    summary = run.finish().summary
    assert summary["gap_ms"]["max"] < max(run.gaps_ms)
    assert summary["timing"]["merged_chunks"] > 5
    assert summary["timing"]["trusted"] is False


def test_http_2_streams_each_get_a_connection(tokentail, sim, nginx):
    run = tokentail.run(*nginx(sim("--ttft", "200ms", "--gap", "0ms"), "h2"), "-c", 4, "-n", 8)
    assert run.summary["connections"]["opened"] == 4


@pytest.mark.parametrize("front", ["https", "h2", "h2c"])
def test_a_connection_that_nginx_retires_is_no_failure(tokentail, sim, nginx, front):
    run = tokentail.run(*nginx(sim(*FAST), front, "keepalive_requests 2;"), "-n", 5)
    assert run.summary["connections"]["opened"] >= 3


@pytest.mark.parametrize("front", ["https", "h2", "h2c"])
def test_a_cut_behind_nginx_fails_that_request_alone(tokentail, sim, nginx, front):
    run = tokentail.run(*nginx(sim(*FAST, "--fault", "cut,every=3"), front), "-n", 3, code=3)
    assert (run.errors, run.summary["requests"]["ok"]) == ({"connection-cut": 1}, 2)


def test_an_unknown_certificate_is_refused_unless_insecure(tokentail, mock, tls):
    server = mock(tls=tls)
    assert tokentail.once(server.url, code=3).errors == {"tls": 1}
    assert not server.seen
    assert tokentail.once(server.url, "--insecure").summary["requests"]["ok"] == 1


def test_a_certificate_for_another_host_is_refused(tokentail, mock, tls, pki):
    server = mock(tls=tls)
    with socket.socket(socket.AF_INET6) as held:
        with contextlib.suppress(OSError):
            held.bind(("::1", server.port))
        run = tokentail.once(f"https://localhost:{server.port}", "--cacert", pki / "ca.pem", code=3)
    assert run.errors == {"tls": 1}


def test_an_expired_certificate_is_refused(tokentail, sim, pki, tmp_path):
    for command in (
        f"req -new -subj /CN=old -key {pki}/server.key -addext subjectAltName=IP:127.0.0.1 -out old.csr",
        f"x509 -req -in old.csr -copy_extensions copy -CA {pki}/ca.pem -CAkey {pki}/ca.key"
        " -days -1 -out old.pem",
    ):
        subprocess.run([tool("openssl"), *command.split()], cwd=tmp_path, check=True)
    server = sim("--cert", tmp_path / "old.pem", "--key", pki / "server.key")
    (error,) = tokentail.once(server.url, "--cacert", pki / "ca.pem", code=3).summary["errors"]
    assert (error["kind"], "expired" in error["message"]) == ("tls", True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux stamps TCP reads")
def test_chunks_over_tls_are_stamped_within_the_sims_own_writes(tokentail, sim, pki):
    server = sim("--ttft", "2ms", "--gap", "5ms", "--cert", pki / "server.pem", "--key", pki / "server.key")
    run = tokentail.run(server.url, "--cacert", pki / "ca.pem", "-c", 4, "-n", 8, "--max-tokens", 20)
    errors = sorted(run.stamp_errors_us(server))
    assert len(errors) > 20 and errors[len(errors) // 2] <= 2


@pytest.mark.parametrize("version", ["TLSv1.2", "TLSv1.3"])
def test_later_connections_resume_the_first_ones_session(tokentail, mock, nginx, version):
    server = mock()
    more = f"ssl_protocols {version}; keepalive_requests 1; proxy_set_header Resumed $ssl_session_reused;"
    tokentail.run(*nginx(server, "https", more), "-n", 3)
    assert [post.headers["Resumed"] for post in server.posts] == [".", "r", "r", "r"]


def test_the_curves_can_be_chosen(tokentail, mock, nginx):
    server = mock()
    target = nginx(server, "https", "proxy_set_header Curve $ssl_curve;")
    for curves, curve in (("X25519:P-256", "X25519"), ("P-256", "prime256v1")):
        tokentail.once(*target, "--curves", curves)
        assert server.posts[-1].headers["Curve"] == curve
    assert "--curves" in tokentail.once(*target, "--curves", "round", code=3).summary["errors"][0]["message"]


def test_https_to_a_plain_port_is_a_tls_failure(tokentail, sim, nginx):
    run = tokentail.once(nginx(sim(), "h2c")[0].replace("http:", "https:"), code=3)
    assert run.errors == {"tls": 1}


def test_an_idle_tls_connection_that_the_server_closed_is_no_failure(tokentail, mock, tls):
    server = mock([*answer(), HANG_UP], tls=tls)
    assert tokentail.run(server.url, "--insecure", "-n", 10).summary["requests"]["ok"] == 10


def test_plain_http_goes_through_a_proxy(tokentail, mock, tinyproxy):
    server = mock()
    tokentail.run(server.url, "--proxy", tinyproxy(), "-n", 3)
    assert ["tinyproxy" in post.headers["Via"] for post in server.posts] == [True] * 4


def test_tls_tunnels_through_a_proxy_that_wants_a_password(tokentail, mock, tls, pki, tinyproxy):
    target, proxy = [mock(tls=tls).url, "--cacert", pki / "ca.pem"], tinyproxy("BasicAuth ann secret")
    (error,) = tokentail.once(*target, "--proxy", proxy, code=3).summary["errors"]
    assert (error["kind"], "407" in error["message"]) == ("auth", True)
    run = tokentail.run(*target, "--proxy", proxy.replace("//", "//ann:secret@"), "-n", 3)
    assert run.summary["connections"]["opened"] == 1


def test_the_environments_proxy_carries_other_hosts_but_never_loopback(tokentail, mock):
    # This proxy answers by itself, so the host is never looked up.
    proxy, local = mock(), mock()
    tokentail.once("http://model.invalid", env={"http_proxy": proxy.url})
    tokentail.once(local.url, env={"http_proxy": proxy.url})
    tokentail.once(local.url, "--libcurl", env={"http_proxy": proxy.url})
    assert [post.path for post in proxy.posts] == ["http://model.invalid/v1/chat/completions"]
