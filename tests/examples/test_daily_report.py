"""The daily report, set up in a group as its README says."""

import csv
import io
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.examples.test_examples import ROOT
from tests.fakes.feishu import FakeFeishu
from tests.needs import need
from tests.test_manual import blocks


def expected(home, day):
    """The table for a day, and the orders' cents by hour, straight from the database."""
    with closing(sqlite3.connect(home / "shop.db")) as shop:

        def cents(table, region):
            query = f"SELECT coalesce(sum(cents), 0) FROM {table} WHERE at LIKE ? AND region LIKE ?"
            return shop.execute(query, (f"{day}%", region.replace("Total", "%"))).fetchone()[0]

        table = [["Region", "Orders", "Refunds", "Net"]]
        for region in ["华东", "华北", "华南", "Total"]:
            sold, refunded = cents("orders", region), cents("refunds", region)
            table.append([region, *(f"{each / 100:.2f}" for each in (sold, refunded, sold - refunded))])
        hours = "SELECT substr(at, 12, 2) + 0, sum(cents) FROM orders WHERE at LIKE ? GROUP BY 1"
        return table, dict(shop.execute(hours, (f"{day}%",)))


def bar_heights(png):
    """Decodes the chart with ffmpeg, and counts the blue pixels in the middle of each hour's column."""
    decode = [need("ffmpeg"), "-v", "error", "-i", "-", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    pixels = subprocess.check_output(decode, input=png)
    return [pixels[3 * (111 + 30 * hour) + 1 :: 3 * 840].count(0x70) for hour in range(24)]


@pytest.mark.slow
async def test_two_extracts_make_one_table_and_one_chart_in_the_group(world):
    home, today = world.home, datetime.now(ZoneInfo("Asia/Shanghai")).date()
    shutil.copytree(ROOT / "examples/daily_report", home, dirs_exist_ok=True)
    subprocess.run([sys.executable, home / "scripts/make_sample.py", home / "shop.db"], check=True)
    *setup, last_extract = blocks("examples/daily_report/README.md", "").splitlines()
    async with FakeFeishu() as chat:
        chat.rates = ()
        await world.start(**chat.env, CRONBEAT_ADMINS=f"feishu:{chat.admin}")
        await chat.say("\n".join(setup))
        await world.ended("T1")
        assert await world.data("tasks report") == []
        await chat.say(last_extract)
        yesterday = today - timedelta(days=1)
        report = await chat.wait_for(f"Sales on {yesterday}")

        earlier = today - timedelta(days=5)
        await chat.say(f"run orders date={earlier}\nrun refunds date={earlier}")
        redone = await chat.wait_for(f"Sales on {earlier - timedelta(days=1)}")
        assert len(await world.data("tasks report")) == 2
        await world.stop()

    table, by_hour = expected(home, yesterday)
    assert report.tables == [table] and float(table[-1][1]) > 0
    assert (
        list(csv.reader(io.StringIO((home / f"reports/sales-{yesterday}.csv").read_text("utf-8")))) == table
    )
    assert redone.tables == [expected(home, earlier - timedelta(days=1))[0]]
    [chart] = report.files
    heights = bar_heights(chart.content)
    assert chart.kind == "picture" and max(heights) > 300
    for hour, height in enumerate(heights):
        assert abs(height - max(heights) * by_hour.get(hour, 0) / max(by_hour.values())) < 2
