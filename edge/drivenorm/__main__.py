"""`python -m drivenorm`."""

import sys

from drivenorm.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
