"""One module per benchmark tool: its options, its scripts and a pure parser."""

from mitbench.errors import SampleFailed
from mitbench.workloads.base import Measurement, Output, Site, Tool, Workload

__all__ = ["Measurement", "Output", "SampleFailed", "Site", "Tool", "Workload"]
