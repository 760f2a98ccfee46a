"""python -m bench.growth [--runs N] [WORD …]"""

import argparse
import sys

from bench.growth import every_case

parser = argparse.ArgumentParser(prog="bench.growth")
parser.add_argument("words", nargs="*", metavar="WORD", help="run the cases whose names have one of these")
parser.add_argument("--runs", type=int, default=3)
given = parser.parse_args()
missed = False
for line in every_case(given.runs, given.words):
    missed |= not line.met
    print(line.text, "" if line.met else " MISSED", flush=True)
sys.exit(missed)
