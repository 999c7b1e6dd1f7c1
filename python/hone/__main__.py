"""`python -m hone`: becomes the command that lies beside libhone."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    library = os.environ.get("HONE_LIBRARY")
    command = (Path(library).parent if library else Path(__file__).parent / "_native") / "hone"
    # Python ignores these, and the command and its children would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(command, ["hone", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"hone: cannot run {command}: {error.strerror}; install hone with pip")


if __name__ == "__main__":
    main()
