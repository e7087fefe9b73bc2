"""`python -m knnlab`."""

import sys

from knnlab.cli import main

if __name__ == "__main__":
    sys.exit(main())
