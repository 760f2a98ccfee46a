"""Write one day's rows of a table to a CSV file: extract.py DATABASE TABLE DAY TARGET."""

import csv
import sqlite3
import sys
from pathlib import Path

QUERIES = {
    "orders": "SELECT at, region, cents FROM orders WHERE date(at) = ? ORDER BY at",
    "refunds": "SELECT at, region, cents FROM refunds WHERE date(at) = ? ORDER BY at",
}

database, table, day, target = sys.argv[1:]
shop = sqlite3.connect(f"{Path(database).resolve().as_uri()}?mode=ro", uri=True)
with open(target, "w", encoding="utf-8", newline="") as file:
    writer = csv.writer(file)
    writer.writerow(["at", "region", "cents"])
    writer.writerows(shop.execute(QUERIES[table], [day]))
