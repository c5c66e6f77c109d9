"""Compile the methods side by side, so that test workers do not each compile the same kernels."""

import subprocess
import sys

from fmda.methods import METHODS

WARM_UP = "import fmda, sys; fmda.warm_up(sys.argv[1]); fmda.warm_up(sys.argv[1], threads=2)"

if __name__ == "__main__":
    processes = [subprocess.Popen([sys.executable, "-c", WARM_UP, method]) for method in METHODS]
    sys.exit(any([process.wait() for process in processes]))  # noqa: C419  Waits for all of them.
