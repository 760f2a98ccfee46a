"""update_index.py FOLDER: lists its videos in index.json, and probes only those that are new or changed."""

import json
import os
import sys
from pathlib import Path

from media import probe


def known_entries(index):
    try:
        return {entry["file"]: entry for entry in json.loads(index.read_bytes())}
    except (OSError, ValueError, TypeError, KeyError):
        return {}  # it is built afresh


def entries(folder, known):
    for path in sorted(folder.rglob("*.mp4")):
        name = str(path.relative_to(folder))
        if "/." in f"/{name}":
            continue  # the staging folder of a task that still runs
        stat = path.stat()
        entry = {"file": name, "bytes": stat.st_size, "modified": stat.st_mtime}
        if entry.items() <= known.get(name, {}).items():
            yield known[name]
            continue
        try:
            yield {**entry, "seconds": round(probe(path)[0], 2)}
        except SystemExit as refusal:  # someone else's broken file must not cost the whole index
            print(refusal, file=sys.stderr)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    index, draft = folder / "index.json", folder / f".index-{os.getpid()}.json"
    videos = list(entries(folder, known_entries(index)))
    # For a name that is not UTF-8, `backslashreplace` writes just the escape that JSON wants.
    draft.write_bytes(json.dumps(videos, ensure_ascii=False, indent=2).encode("utf-8", "backslashreplace"))
    draft.replace(index)
    print(f"{len(videos)} in the index")
