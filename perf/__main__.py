"""Run the suite."""

import os
import sys

# Every figure is for one thread unless it says otherwise. This has to precede NumPy's import.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from perf.cli import main

sys.exit(main())
