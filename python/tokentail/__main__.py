"""The `tokentail` command: becomes the program that the package holds."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin" / "tokentail"
    # The Python drivers run on the first python3 on PATH: ours, unless another environment is active.
    if "VIRTUAL_ENV" not in os.environ:
        os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execv(program, [str(program), *sys.argv[1:]])
    except OSError as error:
        print(f"tokentail: cannot run {program}: {error.strerror}", file=sys.stderr)
        print("  next: install the package again with pip", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
