"""`python -m pynq_driver`, the same as the `pynq-ecc` command."""

import sys

from pynq_driver.cli import main

sys.exit(main())
