"""Copy a video into `site/`, which stands for your video platform. Doing it twice leaves one file."""

import shutil
import sys
from pathlib import Path

video, site = Path(sys.argv[1]), Path("site")
site.mkdir(exist_ok=True)
unfinished = site / f".{video.name}.part"
shutil.copyfile(video, unfinished)
unfinished.replace(site / video.name)
print(f"uploaded {video.name}")
