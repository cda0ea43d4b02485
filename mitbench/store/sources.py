"""Reads and merges sources, each a run folder or a CSV file, and writes them as CSV."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mitbench.errors import InputError
from mitbench.samples import ASIDE, COLUMNS, ROUND, SERIES, Samples, tidy
from mitbench.spreadsheet import to_csv
from mitbench.store.csv_options import CsvOptions
from mitbench.store.csv_reader import read_csv
from mitbench.store.nights import list_nights
from mitbench.store.reader import read_run


def read_source(path: Path, options: CsvOptions | None = None, with_gaps: bool = False) -> Samples:
    if path.is_dir():
        return read_run(path, with_gaps)
    if path.suffix.lower() in (".yaml", ".yml"):
        raise InputError(
            f"{path} holds no samples. For a matrix, name the folder that `mitbench run` made; "
            "for another tool's results, use `mitbench import`"
        )
    return read_csv(Path("/dev/stdin") if str(path) == "-" else path, options or CsvOptions())


def on_target(samples: Samples, target: str) -> Samples:
    """For samples that name none."""
    if not target or any(samples.frame["target"].cat.categories):
        return samples
    return replace(samples, frame=tidy(samples.frame.assign(target=target)))


def read_sources(paths: Sequence[Path], options: CsvOptions | None = None) -> Samples:
    """A folder of run folders or CSV files stands for them."""
    nights = list_nights(list(map(str, paths))).items()
    sources = [on_target(read_source(Path(name), options), target) for name, target in nights]
    if len(paths) == 1 and len({source.title for source in sources}) > 1:
        return replace(merge(sources), title=paths[0].resolve().name)
    return merge(sources)


def merge(sources: Sequence[Samples]) -> Samples:
    if len(sources) == 1:
        return sources[0]
    frames = [_own_boots(source.frame, number) for number, source in enumerate(sources, 1)]
    _refuse_copies(sources)
    frames = _own_machines(frames)
    titles = list(dict.fromkeys(source.title for source in sources))
    return Samples(
        tidy(pd.concat(frames, ignore_index=True)),
        ", ".join(titles[:3]) + (", ..." if titles[3:] else ""),
        next((source.baseline for source in sources if source.baseline), None),
        tuple(dict.fromkeys(note for source in sources for note in source.notes)),
        tuple(histogram for source in sources for histogram in source.histograms),
    )


def _refuse_copies(sources: Sequence[Samples]) -> None:
    """A run beside its own export would double its boots, and narrow every interval."""
    seen: dict[bytes, str] = {}
    key = [*SERIES, "config", "time", "value"]
    for source in (one for one in sources if "time" in one.frame and len(one.frame)):
        rows = pd.util.hash_pandas_object(source.frame[key].dropna().astype(str), index=False)
        digest = hashlib.sha256(rows.sort_values().to_numpy().tobytes()).digest()
        if digest in seen:
            raise InputError(f"{source.title} and {seen[digest]} hold the same samples; name one")
        seen[digest] = source.title


def _own_boots(frame: pd.DataFrame, number: int) -> pd.DataFrame:
    """Boot 1 of one source is not boot 1 of another, and no round is in two."""
    for name in {"boot", ROUND} & set(frame):
        labels = [label and f"s{number}-{label}" for label in frame[name].cat.categories]
        frame = frame.assign(**{name: frame[name].cat.rename_categories(labels)})
    return frame


def _own_machines(frames: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Where sources give one name to different machines, each gets a name of its own."""
    for column in ("hostname", "cpu"):
        seen = [_values_by_target(frame, column) for frame in frames]
        machines: dict[str, set[str]] = defaultdict(set)
        for target, value in (pair for own in seen for pair in own.items()):
            machines[target].add(value)
        for number, own in enumerate(seen):
            names = {
                t: f"{t} ({value})".strip() for t, value in own.items() if len(machines[t]) > 1
            }
            frame = frames[number]
            frames[number] = frame.assign(target=frame["target"].cat.rename_categories(names))
    return frames


def _values_by_target(frame: pd.DataFrame, column: str) -> dict[str, str]:
    if column not in frame:
        return {}
    pairs = frame.loc[frame[column] != "", ["target", column]].drop_duplicates()
    values = pairs.astype(str).groupby("target")[column]
    return {str(target): ", ".join(sorted(own)) for target, own in values}


def exported(samples: Samples, with_missing: bool = False) -> pd.DataFrame:
    frame = samples.frame if with_missing else samples.frame.dropna(subset="value")
    return frame[[name for name in frame if name in COLUMNS or (frame[name] != "").any()]]


def export_csv(samples: Samples, with_missing: bool = False) -> str:
    frame = exported(samples, with_missing)
    cells = frame.astype(object).where(frame.notna(), "")
    return to_csv([str(name) for name in frame], cells.itertuples(index=False, name=None))


def export_wide(samples: Samples) -> str:
    """A column for each config. A row has the n-th sample that each has in one boot or round."""
    frame = exported(samples)
    names = [*SERIES, "unit", "better", "group", ASIDE, ROUND if ROUND in frame else "boot"]
    keys = [name for name in names if name in frame and (frame[name] != "").any()]
    numbers = frame.groupby([*keys, "config"], observed=True).cumcount()
    rows: dict[tuple[object, ...], dict[str, float]] = defaultdict(dict)
    for *key, config, value in (
        frame[keys].assign(n=numbers).join(frame[["config", "value"]]).to_numpy()
    ):
        rows[tuple(key)][config] = value
    configs = list(dict.fromkeys(frame["config"]))
    cells = ([*key[:-1], *map(own.get, configs)] for key, own in rows.items())
    return to_csv([*keys, *(name + " (config)" * (name in keys) for name in configs)], cells)
