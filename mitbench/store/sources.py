"""Reads and merges sources, each a run folder or a CSV file, and writes them as CSV."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mitbench.errors import InputError
from mitbench.samples import COLUMNS, Samples, tidy
from mitbench.spreadsheet import to_csv
from mitbench.store.csv_reader import read_csv
from mitbench.store.reader import read_run


def read_sources(paths: Sequence[Path], decimal: str | None = None) -> Samples:
    seen = set()
    for path in paths:
        if path.resolve() in seen:
            raise InputError(f"{path} is named twice, which would double its samples; name it once")
        seen.add(path.resolve())
    return merge([read_run(path) if path.is_dir() else read_csv(path, decimal) for path in paths])


def merge(sources: Sequence[Samples]) -> Samples:
    if len(sources) == 1:
        return sources[0]
    frames = [_own_boots(source.frame, number) for number, source in enumerate(sources, 1)]
    titles = list(dict.fromkeys(source.title for source in sources))
    return Samples(
        tidy(pd.concat(frames, ignore_index=True)),
        ", ".join(titles[:3]) + (", ..." if titles[3:] else ""),
        next((source.baseline for source in sources if source.baseline), None),
        tuple(dict.fromkeys(note for source in sources for note in source.notes)),
    )


def _own_boots(frame: pd.DataFrame, number: int) -> pd.DataFrame:
    """Boot 1 of one source is not boot 1 of another."""
    labels = [label and f"s{number}-{label}" for label in frame["boot"].cat.categories]
    return frame.assign(boot=frame["boot"].cat.rename_categories(labels))


def export_csv(samples: Samples, with_missing: bool = False) -> str:
    frame = samples.frame if with_missing else samples.frame.dropna(subset="value")
    names = [name for name in frame if name in COLUMNS or (frame[name] != "").any()]
    cells = frame[names].astype(object).where(frame[names].notna(), "")
    return to_csv([str(name) for name in names], cells.itertuples(index=False, name=None))
