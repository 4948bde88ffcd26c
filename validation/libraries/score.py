"""Predicts the launches that record.py kept, and compares. Needs no GPU.

    python score.py FOLDER [WORD...] [--save FILE.jsonl]
    python score.py FILE.jsonl       # sums up what was saved

With WORDs, only the captures that have one in their file's name.
"""

import argparse
import functools
import json
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import warpgauge
from warpgauge.gpu.description import matching_gpu

Row = dict[str, Any]
LONG_US = 10
NAME_CHARACTERS = 160


def predicted(row: Row, folder: Path) -> Row:
    row = row | {"kernel": row["kernel"][:NAME_CHARACTERS], "measured_us": row.get("cold_us")}
    if not row["capture"]:
        return row | {"error": "It was not captured."}
    began = time.monotonic()
    try:
        gpu = matching_gpu(row.get("card", "")) or "h100"
        found = warpgauge.predict(folder / row["capture"], gpu=gpu, advice=False)
    except warpgauge.WarpgaugeError as error:
        return row | {"error": str(error).replace(str(folder), "")}
    seconds = round(time.monotonic() - began, 1)
    return row | {"predicted_us": round(found.time_us, 2), "limiter": found.limiter, "seconds": seconds}


def error_of(row: Row) -> float | None:
    return row["predicted_us"] / row["measured_us"] - 1 if row.get("predicted_us") and row["measured_us"] else None


def summary(title: str, rows: list[Row]) -> str:
    errors = sorted(abs(error) for x in rows if (error := error_of(x)) is not None)
    text = f"{title:14} {sum('predicted_us' in x for x in rows):3} of {len(rows):3} predicted, {len(errors):3} compared"
    if not errors:
        return text
    figures = statistics.mean(errors), statistics.median(errors), errors[int(0.9 * (len(errors) - 1))], errors[-1]
    return text + ": mean {:5.1%}, median {:5.1%}, 90th percentile {:5.1%}, worst {:4.0%}".format(*figures)


def show(rows: list[Row]) -> None:
    for row in rows:
        if (error := error_of(row)) is None:
            outcome = (row.get("error") or f"Not measured. {row.get('not_measured')}").splitlines()[0][:200]
        else:
            outcome = f"{row['predicted_us']:8.1f} us {error:+6.0%}  {row['limiter']}"
        name = (row["capture"] or row["kernel"]).removesuffix(".wgcap")
        print(f"{name:60.60} {row['measured_us'] or 0:8.1f} us {outcome}")
    print()
    for program in dict.fromkeys(x["program"] for x in rows):
        print(summary(program, [x for x in rows if x["program"] == program]))
    print(summary(f"over {LONG_US} us", [x for x in rows if (x["measured_us"] or 0) > LONG_US]))
    print(summary("all", rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--save", type=Path)
    options = parser.parse_args()
    file = options.source / "measured.jsonl" if options.source.is_dir() else options.source
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    rows = [x for x in rows if any(word in (x["capture"] or "") for word in options.words)]
    if options.source.is_dir():
        with ProcessPoolExecutor() as pool:
            rows = list(pool.map(functools.partial(predicted, folder=options.source), rows))
    if options.save:
        options.save.write_text("".join(json.dumps(x) + "\n" for x in rows))
    show(rows)


if __name__ == "__main__":
    main()
