"""Stands in for ssh. The machine HOST is the folder $MACHINES/HOST, which is the remote command's home."""

import json
import os
import subprocess
import sys
from pathlib import Path

destination, command = sys.argv[sys.argv.index("--") + 1 :]
home = Path(os.environ["MACHINES"]) / destination.rpartition("@")[2]
with (home / "tries").open("a") as tries:
    print(json.dumps(sys.argv[1:]), file=tries)
if (home / "refusal").exists():
    print((home / "refusal").read_text(), file=sys.stderr)
    sys.exit(255)
print("A start-up file says hello.", flush=True)
# In a session of its own, so that what ends us does not end it: only its input can.
environment = {"HOME": str(home), "PATH": "/usr/bin:/bin"}
remote = subprocess.Popen(["sh", "-c", f"exec {command}"], cwd=home, env=environment, start_new_session=True)
with (home / "pids").open("a") as pids:
    print(os.getpid(), remote.pid, file=pids)
code = remote.wait()
if code < 0:
    print(f"Connection to {home.name} closed by remote host.", file=sys.stderr)
sys.exit(255 if code < 0 else code)
