"""`castir-opt ... | python -m castir.testing` prints CHECK lines for the IR."""

import argparse
import sys
from pathlib import Path

from castir.testing.generate import generate_checks

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m castir.testing", description=__doc__)
    parser.add_argument("input", nargs="?", type=Path, help="a file of IR (default: stdin)")
    parser.add_argument("--check-prefix", default="CHECK")
    options = parser.parse_args()
    try:
        data = options.input.read_bytes() if options.input else sys.stdin.buffer.read()
        print(generate_checks(data.decode("utf-8-sig"), options.check_prefix))
    except (OSError, UnicodeDecodeError) as error:
        parser.error(str(error))
