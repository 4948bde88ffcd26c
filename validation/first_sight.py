#!/usr/bin/env python3
"""The error of the predictions that were made for each batch before the model was compared with it. Needs no GPU."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
import numpy as np  # noqa: E402
from score import error, measurements  # noqa: E402

HERE = Path(__file__).parent
NAME = "first-sight.jsonl"


def note(batch: Path) -> None:
    if (batch / NAME).exists():
        sys.exit(f"{batch / NAME} exists, and there is only one first sight.")
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "score.json")
        subprocess.run([sys.executable, HERE / "score.py", "--root", batch, "--save", saved], check=False)
        rows = json.loads(saved.read_text())["launches"]
    (batch / NAME).write_text(
        "".join(json.dumps({key: x[key] for key in ("name", "predicted_us")}) + "\n" for x in rows)
    )


def show_sealed() -> None:
    rows = [json.loads(line) for line in (HERE / "sealed" / NAME).read_text().splitlines()]
    errors = [error(x["predicted_us"], x["measured_us"]) for x in rows]
    ranged = [x for x in rows if x["range_us"]]
    held = sum(x["range_us"][0] <= x["measured_us"] <= x["range_us"][1] for x in ranged)
    width = np.median([(x["range_us"][1] - x["range_us"][0]) / 2 / x["predicted_us"] for x in ranged])
    print(
        f"sealed: {len(errors)} launches, mean {np.mean(errors):.1f}%, median {np.median(errors):.1f}%, "
        f"90th percentile {np.percentile(errors, 90):.1f}%, {held / len(rows):.0%} within a range of ±{width:.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--note", type=Path, metavar="BATCH", help="first keep today's predictions for a new batch")
    if batch := parser.parse_args().note:
        note(batch)
    for path in sorted(HERE.glob(f"batches/*/{NAME}")):
        times, rows = measurements(path.parent, "h100-times"), map(json.loads, path.read_text().splitlines())
        errors = [error(x["predicted_us"], times[x["name"]]["cold_us"]) for x in rows]
        print(
            f"batch {path.parent.name}: {len(errors)} launches, mean {np.mean(errors):.1f}%, "
            f"median {np.median(errors):.1f}%, 90th percentile {np.percentile(errors, 90):.1f}%"
        )
    show_sealed()


if __name__ == "__main__":
    main()
