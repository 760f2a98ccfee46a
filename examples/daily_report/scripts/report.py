"""Sum up two extracts as NAME.csv, by region, and NAME.png, by hour: report.py ORDERS REFUNDS NAME."""

import csv
import sys
from collections import Counter
from datetime import datetime
from pathlib import Path

from chart import bar_chart


def totals(path: str) -> tuple[Counter[str], Counter[int]]:
    """Return an extract's cents by region, and by hour."""
    by_region: Counter[str] = Counter()
    by_hour: Counter[int] = Counter()
    with open(path, encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            by_region[row["region"]] += int(row["cents"])
            by_hour[datetime.fromisoformat(row["at"]).hour] += int(row["cents"])
    return by_region, by_hour


orders_file, refunds_file, name = sys.argv[1:]
(orders, orders_by_hour), (refunds, _) = totals(orders_file), totals(refunds_file)
rows = [(region, orders[region], refunds[region]) for region in sorted({*orders, *refunds})]
rows.append(("Total", sum(orders.values()), sum(refunds.values())))
with open(f"{name}.csv", "w", encoding="utf-8", newline="") as table:
    writer = csv.writer(table)
    writer.writerow(["Region", "Orders", "Refunds", "Net"])
    for region, sold, refunded in rows:
        writer.writerow([region, *(f"{cents / 100:.2f}" for cents in (sold, refunded, sold - refunded))])
Path(f"{name}.png").write_bytes(bar_chart([round(orders_by_hour[hour] / 100) for hour in range(24)]))
