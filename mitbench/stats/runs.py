"""Which runs the samples are from."""

import numpy as np
import pandas as pd

from mitbench.samples import LABEL, RUN_ID, time_column, times
from mitbench.stats.results import Run
from mitbench.stats.table import Column


def began(frame: pd.DataFrame) -> pd.Timestamp | None:
    name = time_column(frame)
    first = times(frame[name])[frame["value"].notna()].min() if name else None
    return None if pd.isna(first) else first


def runs_of(frame: pd.DataFrame) -> list[Run]:
    """Samples that name no run count as one."""
    everything = np.arange(len(frame))
    parts = Column.of(frame[RUN_ID]).split(everything) if RUN_ID in frame else {"": everything}
    labels = {str(n): Column.of(frame[n]) for n in frame if str(n).startswith(LABEL)}
    found = []
    for name, rows in parts.items():
        first = began(frame if len(parts) == 1 else frame.iloc[rows])
        texts = {key.removeprefix(LABEL): one.distinct(rows) for key, one in labels.items()}
        own = {key: ", ".join(values) for key, values in texts.items() if values}
        found.append(Run(name or None, f"{first:%Y-%m-%dT%H:%M:%SZ}" if first else None, own))
    return found
