"""One module per benchmark tool: its options, its scripts and a pure parser.

The names below are public, for packages that add a workload.
"""

from mitbench.workloads.base import Site, Tool, Workload
from mitbench.workloads.results import Measurement, Output, SampleFailed

__all__ = ["Measurement", "Output", "SampleFailed", "Site", "Tool", "Workload"]
