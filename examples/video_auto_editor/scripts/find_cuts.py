"""find_cuts.py VIDEO NOISE_DB PAUSE_SECONDS: prints the parts to keep, as JSON `[[start, end], …]`."""

import json
import sys

from media import ffmpeg, file_url, probe, show_progress

MARGIN = 0.15  # seconds of quiet that stay next to the sound, so that no word is clipped
MOST_CUTS = 1000  # the longest ones. The list has to fit on a command line


def silences(video, noise, pause, length):
    detect = f"silencedetect=noise={noise}dB:duration={pause},ametadata=mode=print:file=-"
    start = None
    for line in ffmpeg("-i", file_url(video), "-map", "0:a:0", "-af", detect, "-f", "null", "-"):
        key, _, value = line.partition("=")
        if key == "lavfi.silence_start":
            start = float(value)
        elif key == "lavfi.silence_end" and start is not None:
            yield start, float(value)
            start = None
    if start is not None:
        yield start, length


def parts_to_keep(quiet, length):
    """Return the start and end of each part between the silences, with a margin on both sides."""
    cuts = [
        (start + MARGIN if start > MARGIN else 0, end - MARGIN if end < length - MARGIN else length)
        for start, end in quiet
    ]
    longest = sorted((cut for cut in cuts if cut[0] < cut[1]), key=lambda cut: cut[0] - cut[1])[:MOST_CUTS]
    edges = [0, *(round(edge, 3) for cut in sorted(longest) for edge in cut), round(length, 3)]
    parts = [edges[at : at + 2] for at in range(0, len(edges), 2) if edges[at] < edges[at + 1]]
    return parts or [[0, length]]  # a film that is silent throughout stays whole


if __name__ == "__main__":
    video, noise, pause = sys.argv[1], float(sys.argv[2]), float(sys.argv[3])
    show_progress("finding the silences")
    length, kinds = probe(video)
    quiet = silences(video, noise, pause, length) if "audio" in kinds else ()
    print(json.dumps(parts_to_keep(quiet, length)))
