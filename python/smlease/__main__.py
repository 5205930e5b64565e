"""The ``smlease`` command of an installed package: the compiled program, with this interpreter for its Python parts."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "native" / "bin" / "smlease"
    os.environ.setdefault("SMLEASE_PYTHON", sys.executable)
    for ignored in signal.SIGPIPE, signal.SIGXFSZ:  # By Python, and so by any program that `smlease exec` starts.
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
