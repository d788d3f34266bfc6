"""The command line. It parses, calls a job and prints; each command imports only what it needs."""

import atexit
import gc
import os

from nightlift.cli.commands import app
from nightlift.cli.console import exit_on_error


def main() -> None:
    # Arrays here are small, and BLAS threads would only spin on the cores that queries and rendering need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(3_000_000)  # imports and rows are long-lived, and the default scans them again and again
    atexit.register(gc.freeze)  # and once more on the way out
    with exit_on_error():
        app()
