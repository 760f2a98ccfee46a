"""Make a database with two weeks of invented orders and refunds: make_sample.py DATABASE."""

import random
import sqlite3
import sys
from datetime import datetime, timedelta

REGIONS = ["华东", "华南", "华北"]

chance = random.Random(1)
with sqlite3.connect(sys.argv[1]) as shop:
    for table, rows_a_day in (("orders", 200), ("refunds", 8)):
        shop.execute(f"CREATE TABLE {table} (at TEXT, region TEXT, cents INTEGER)")
        for days_ago in range(15):
            day = datetime.now().astimezone().date() - timedelta(days=days_ago)
            for _ in range(rows_a_day):
                at = f"{day} {int(chance.triangular(0, 24, 19)):02}:{chance.randrange(60):02}:00"
                row = (at, chance.choice(REGIONS), chance.randrange(500, 30_000))
                shop.execute(f"INSERT INTO {table} VALUES (?, ?, ?)", row)
