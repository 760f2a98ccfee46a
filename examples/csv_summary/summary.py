"""A `python` step. Edit it while the service runs: the next task uses the new code."""

import csv
import json
from collections import defaultdict
from decimal import Decimal, InvalidOperation
from pathlib import Path


def summarize(item, ctx):
    path, group, column = Path(item), ctx.params["group"], ctx.params["total"]
    totals = defaultdict(Decimal)
    with path.open(encoding="utf-8-sig", newline="") as file:  # Excel starts its files with a BOM
        rows = csv.DictReader(file, restval="")
        if missing := {group, column} - set(rows.fieldnames or ()):
            raise ValueError(f"{path.name} has no column {', '.join(sorted(missing))}")
        for row in rows:
            try:
                totals[row[group]] += Decimal(row[column])
            except InvalidOperation:
                raise ValueError(f"{path.name}, line {rows.line_num}: {row[column]!r} is no number") from None
            if rows.line_num % 10_000 == 0:
                ctx.beat(f"{rows.line_num} rows")
    summary = {name: str(total) for name, total in sorted(totals.items())}
    Path(ctx.out, f"{path.stem}.json").write_text(json.dumps(summary, ensure_ascii=False), encoding="utf-8")
    return f"{path.name}: {sum(totals.values())} in {len(totals)} groups"
