"""Control groups of either version. Each is a child of our own, so the limits on us still hold."""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .system import Skipped

PERIOD_US = 100_000


@dataclass(frozen=True)
class Group:
    path: Path
    version: int

    def write(self, name: str, value: object) -> None:
        try:
            (self.path / name).write_text(str(value))
        except OSError as error:
            raise Skipped(f"cannot set {name}: {error.strerror}") from error

    def counters(self, name: str) -> dict[str, int]:
        lines = (self.path / name).read_text().splitlines()
        return {key: int(value) for key, value in map(str.split, lines)}

    def launcher(self) -> list[str]:
        """Memory is charged when first touched, so a server must join before it starts."""
        return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(self.path / "cgroup.procs")]

    def limit_cpu(self, cores: float) -> None:
        if self.version == 1:
            self.write("cpu.cfs_period_us", PERIOD_US)
            self.write("cpu.cfs_quota_us", round(cores * PERIOD_US))
        else:
            self.write("cpu.max", f"{round(cores * PERIOD_US)} {PERIOD_US}")

    def file_bytes(self) -> int:
        return self.counters("memory.stat")["cache" if self.version == 1 else "file"]

    def limit_file_bytes(self, room: int) -> None:
        """Keeps room for all that cannot be paged out, so that nothing is killed."""
        usage, limit = ("usage_in_bytes", "limit_in_bytes") if self.version == 1 else ("current", "max")
        used = int((self.path / f"memory.{usage}").read_text())
        self.write(f"memory.{limit}", used - self.file_bytes() + room)


def own_group(controller: str) -> Group:
    try:
        memberships = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
        mounts = [line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    except OSError as error:
        raise Skipped("this system has no cgroups") from error
    for _, controllers, path in memberships:
        for _, _, _, root, point, *_, kind, _, options in mounts:
            if not Path(path).is_relative_to(root):
                continue
            folder = Path(point) / Path(path).relative_to(root)
            if kind == "cgroup" and controller in set(controllers.split(",")) & set(options.split(",")):
                return Group(folder, 1)
            unified = kind == "cgroup2" and not controllers
            if unified and controller in (folder / "cgroup.controllers").read_text().split():
                return Group(folder, 2)
    raise Skipped(f"no cgroup has the {controller} controller")


@contextlib.contextmanager
def child_of(parent: Group, name: str) -> Iterator[Group]:
    group = Group(parent.path / f"bench-{os.getpid()}-{name}", parent.version)
    try:
        group.path.mkdir()
    except OSError as error:
        raise Skipped(f"cannot make a cgroup: {error.strerror}") from error
    try:
        yield group
    finally:
        # A process that is just exiting can be neither moved nor left behind.
        for _ in range(100):
            with contextlib.suppress(OSError, Skipped):
                for pid in (group.path / "cgroup.procs").read_text().split():
                    parent.write("cgroup.procs", pid)
                group.path.rmdir()
                break
            time.sleep(0.05)


@contextlib.contextmanager
def new_group(controller: str) -> Iterator[Group]:
    parent = own_group(controller)
    with contextlib.ExitStack() as stack:
        control = "cgroup.subtree_control"
        if parent.version == 2 and controller not in (parent.path / control).read_text().split():
            # Version 2 hands a controller down only from a group that holds no process itself.
            if (parent.path / "cgroup.procs").read_text().split() != [str(os.getpid())]:
                raise Skipped("cgroup v2 needs a group to itself: use systemd-run --scope -p Delegate=yes")
            stack.enter_context(child_of(parent, "script")).write("cgroup.procs", os.getpid())
            group = stack.enter_context(child_of(parent, controller))
            parent.write(control, f"+{controller}")
            stack.callback(parent.write, control, f"-{controller}")
            yield group
        else:
            yield stack.enter_context(child_of(parent, controller))
