"""`python -m fmda`."""

import sys

from fmda.cli import main

if __name__ == "__main__":
    sys.exit(main())
