"""The make targets, on a pretend machine whose PATH holds only basic tools and stand-ins."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BASIC_TOOLS = ["bash", "cat", "dirname", "env", "getconf", "grep", "ln", "make", "mkdir", "sed", "sleep"]
BASIC_TOOLS += ["sort", "xargs", "echo", "realpath"]

# An install leaves a mark, which is what the stand-in pkg-config looks for.
INSTALLER = """
echo "${0##*/} $*" >>"$HOME/calls"
for word; do
    case $word in
    libevent | libevent-dev) : >"$HOME/libevent_core" ;;
    jansson | libjansson-dev) : >"$HOME/jansson" ;;
    esac
done
"""


class Machine:
    """Has a compiler, CMake and the other libraries, and lacks libevent and jansson."""

    def __init__(self, home):
        self.home = home
        self.bin = home / "bin"
        self.checkout = home / "a checkout"
        self.bin.mkdir()
        shutil.copytree(ROOT / "scripts", self.checkout / "scripts")
        shutil.copy(ROOT / "Makefile", self.checkout)
        for tool in BASIC_TOOLS:
            (self.bin / tool).symlink_to(shutil.which(tool))
        self.add("cc", "cat >/dev/null")
        self.add("cmake", "")
        self.add("pkg-config", '[[ -e $HOME/"$2" ]]')
        for library in ("libcurl", "libssl", "libnghttp2", "zlib", "libzstd", "libpng", "libjpeg", "sndfile"):
            (home / library).touch()

    def add(self, name, script):
        path = self.bin / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!{self.bin}/bash\n{script}\n")
        path.chmod(0o755)

    def make(self, *targets):
        return subprocess.run(
            [self.bin / "make", *targets],
            cwd=self.checkout,
            env={"PATH": str(self.bin), "HOME": str(self.home)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
        )

    def calls(self):
        log = self.home / "calls"
        return log.read_text().splitlines() if log.exists() else []


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_homebrew_installs_only_what_is_missing_and_only_once(machine):
    machine.add("brew", INSTALLER)
    for _ in range(2):
        result = machine.make("deps")
        assert result.returncode == 0, result.stderr
        assert machine.calls() == ["brew install jansson libevent"]


def test_an_optional_library_is_installed_if_it_can_be_and_never_demanded(machine):
    machine.add("brew", INSTALLER)
    (machine.home / "libpng").unlink()
    assert machine.make("deps").returncode == 0
    assert machine.calls() == ["brew install jansson libevent libpng"]
    assert machine.make().returncode == 0


def test_an_install_that_did_not_help_is_a_failure(machine):
    machine.add("brew", "")
    result = machine.make("deps")
    assert result.returncode != 0
    assert "after the install: jansson libevent" in result.stderr


def test_a_mac_without_a_compiler_is_told_how_to_get_one(machine):
    machine.add("brew", INSTALLER)
    machine.add("cc", "exit 1")
    result = machine.make("deps")
    assert result.returncode != 0
    assert "xcode-select --install" in result.stderr
    assert machine.calls() == []


def test_plain_make_installs_nothing_and_points_to_make_deps(machine):
    machine.add("brew", INSTALLER)
    result = machine.make()
    assert result.returncode != 0
    assert "Missing: jansson libevent" in result.stderr
    assert "make deps" in result.stderr
    assert machine.calls() == []


def test_without_a_package_manager_the_packages_are_named(machine):
    result = machine.make("deps")
    assert result.returncode != 0
    assert "libevent-dev libjansson-dev" in result.stderr


@pytest.mark.parametrize(("uid", "uses_sudo"), [(0, False), (1000, True)])
def test_apt_goes_through_sudo_unless_root(machine, uid, uses_sudo):
    machine.add("apt-get", INSTALLER)
    machine.add("id", f"echo {uid}")
    machine.add("sudo", '[[ $1 == -n ]] || { : >"$HOME/used-sudo"; exec "$@"; }')
    result = machine.make("deps")
    assert result.returncode == 0, result.stderr
    assert machine.calls()[-1].endswith("--no-remove libevent-dev libjansson-dev")
    assert (machine.home / "used-sudo").exists() == uses_sudo


def test_without_root_or_downloads_the_administrator_gets_a_line_to_run(machine):
    machine.add("apt-get", 'echo "$*" >>"$HOME/calls"; exit 100')
    machine.add("id", "echo 1000")
    machine.add("sudo", "exit 1")
    result = machine.make("deps")
    assert result.returncode != 0
    assert "apt-get install --no-install-recommends libevent-dev libjansson-dev" in result.stderr
    assert "--download-only" in machine.calls()[-1]


@pytest.mark.parametrize("run_status", [0, 3])
def test_the_demo_measures_its_sim_and_stops_it_whatever_happens(machine, run_status):
    machine.add("brew", INSTALLER)
    machine.add(
        machine.checkout / "build/tokentail",
        f"""[[ $1 == sim ]] || {{ echo "measured $2"; exit {run_status}; }}
        echo $$ >"$HOME/sim-pid"
        echo listening on http://127.0.0.1:4321
        exec sleep 30""",
    )
    result = machine.make("demo")
    assert (result.returncode == 0) == (run_status == 0), result.stderr
    assert "measured http://127.0.0.1:4321" in result.stdout
    with pytest.raises(ProcessLookupError):
        os.kill(int((machine.home / "sim-pid").read_text()), 0)
