"""`python -m agentctx`."""

import sys

from agentctx.cli import main

if __name__ == "__main__":
    sys.exit(main())
