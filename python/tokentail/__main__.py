"""The `tokentail` command: becomes the program that the package holds."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin" / "tokentail"
    # The Python drivers should find the packages of this environment, though it is not activated.
    os.environ.setdefault("TOKENTAIL_PYTHON", sys.executable)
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
