"""The ``smlease`` command of an installed package: the compiled program, with this interpreter for its Python parts."""

import os
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "native" / "bin" / "smlease"
    os.environ.setdefault("SMLEASE_PYTHON", sys.executable)
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
