"""Run the command line as ``python -m embedtrust``."""

import sys

from embedtrust.cli import main

if __name__ == "__main__":
    sys.exit(main())
