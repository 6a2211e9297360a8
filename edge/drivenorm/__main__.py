"""`python -m drivenorm`."""

import sys

from drivenorm.cli.main import program

if __name__ == "__main__":
    sys.exit(program())
