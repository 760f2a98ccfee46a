"""check.py RESULT SECONDS: fails unless the result is a video of about that length."""

import os
import sys

from media import probe

if __name__ == "__main__":
    result, expected = sys.argv[1], float(sys.argv[2])
    length, _ = probe(result)
    if abs(length - expected) > max(0.5, expected * 0.02):
        sys.exit(f"the result lasts {length:.1f} s and not {expected:.1f} s: the source may be cut short")
    print(f"{os.path.basename(result)!r}: {length:.1f} s")
