"""cut.py VIDEO RESULT PARTS_JSON CRF: joins the parts, and prints the length that the result should have."""

import json
import sys
from itertools import accumulate

from media import ffmpeg, file_url, positions, show_progress


def by_part(clock, starts, values):
    """Return an ffmpeg expression for the value of the part in which the time `clock` lies.

    It is a binary search, because ffmpeg limits how deeply an expression may nest.
    """
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    early, late = by_part(clock, starts[:half], values[:half]), by_part(clock, starts[half:], values[half:])
    return f"if(lt({clock},{starts[half]}),{early},{late})"


def filters(parts):
    """Return the video filter and the audio filter that keep only these parts.

    Picture and sound move up by the same time, so they stay in step over any number of cuts.
    """
    starts = [start for start, _ in parts]
    kept_before = [0, *accumulate(end - start for start, end in parts)]
    wanted = by_part("t", starts, [f"between(t,{start},{end})" for start, end in parts])
    removed = by_part("T", starts, [f"{start - kept_before[at]:.3f}" for at, start in enumerate(starts)])
    select, shift = f"select='{wanted}'", f"setpts='PTS-({removed})/TB'"
    even = "pad=ceil(iw/2)*2:ceil(ih/2)*2"  # H.264 takes no odd size
    return f"{select},{shift},{even}", f"a{select},a{shift},aresample=async=1:min_hard_comp=0.02"


if __name__ == "__main__":
    video, result, parts, crf = sys.argv[1], sys.argv[2], json.loads(sys.argv[3]), float(sys.argv[4])
    length = sum(end - start for start, end in parts)
    picture, sound = filters(parts)
    progress = ffmpeg(
        *("-i", file_url(video), "-map", "0:v:0", "-map", "0:a:0?", "-vf", picture, "-af", sound),
        *("-c:v", "libx264", "-preset", "veryfast", "-crf", str(crf), "-pix_fmt", "yuv420p", "-c:a", "aac"),
        *("-movflags", "+faststart", "-progress", "pipe:1", "-y", file_url(result)),
    )
    for seconds in positions(progress):
        show_progress(f"cutting: {min(seconds / length, 1):.0%}")
    print(round(length, 3))
