"""The `ctcgraph` command."""

import signal
import sys

from ._native import exit_on_signals, run_command


def main() -> int:
    # Python's own handler would not run until the command had finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    exit_on_signals()
    return run_command(["ctcgraph", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
