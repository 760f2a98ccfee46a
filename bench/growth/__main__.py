"""python -m bench.growth [WORD …]"""

import argparse
import sys

from bench.growth import every_case

parser = argparse.ArgumentParser(prog="bench.growth")
parser.add_argument("words", nargs="*", metavar="WORD", help="run the cases whose names have one of these")
given = parser.parse_args()
missed = False
for line in every_case(words=given.words):
    missed |= not line.met
    print(line.text, "" if line.met else " MISSED", flush=True)
sys.exit(missed)
