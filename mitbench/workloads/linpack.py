"""LINPACK, through Debian's hpcc or the user's own build of HPL."""

import math
import re
from shlex import quote

from mitbench.schema import Count, TargetPath
from mitbench.workloads import Measurement, Output, SampleFailed, Site, Tool, Workload
from mitbench.workloads.options import PerCpu, fixed
from mitbench.workloads.results import Result, measurements_of, number_in, split_before

_ROW = r"^W[RC]\w+ +(\d+) +(\d+) +(\d+) +(\d+) +[\d.]+ +(\S+)"
# Keeps Open MPI on this machine, and lets it share CPUs when `nosmt` takes half of them away.
_MPI = """export OMPI_MCA_btl=self,vader OMPI_MCA_ess_singleton_isolated=1
export OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}"""


class Linpack(Workload):
    size: Count = 2000
    block: Count = 128
    processes: PerCpu = 1
    path: TargetPath | None = None

    def tools(self) -> list[Tool]:
        mpi = [] if self.processes == 1 else [Tool("mpirun", apt="openmpi-bin")]
        own = Tool(self.path or "", advice="`path` names HPL's xhpl, or hpcc")
        return [own if self.path else Tool("hpcc", apt="hpcc"), *mpi]

    def is_compute_only(self) -> bool:
        return True

    def sample_script(self, site: Site) -> str:
        processes = fixed(self.processes, site)
        launcher = "" if processes == 1 else f"mpirun -n {processes} "
        return f"""{_MPI}
cd {quote(site.folder)} && rm -f hpccoutf.txt
printf %s {quote(self._input(processes))} | tee hpccinf.txt >HPL.dat
{launcher}{quote(self.path or "hpcc")} || exit
[ ! -e hpccoutf.txt ] || cat hpccoutf.txt"""

    def _input(self, processes: int) -> str:
        rows = max(n for n in range(1, math.isqrt(processes) + 1) if processes % n == 0)
        # HPL reads the first word of each line. Most lists are a count of 1, then the value.
        problem = [1, self.size, 1, self.block, 0, 1, rows, processes // rows, 16.0]
        algorithm = [1, 2, 1, 4, 1, 2, 1, 1, 1, 1, 1, 1, 2, 64, 0, 0, 1, 8]
        hpcc_only = ["-", 0, 0, 0, 0]
        lines = ["mitbench", "-", "unused", 6, *problem, *algorithm, *hpcc_only]
        return "".join(f"{line}\n" for line in lines)

    def parse(self, output: Output) -> list[Measurement]:
        found = measurements_of(read(output.stdout))
        return [Measurement("rate", found[0].value, "Gflops", "higher")]


def recognises(text: str) -> bool:
    return bool(re.search(rf"HPLinpack|HPC Challenge Benchmark|{_ROW}", text, re.M))


def read(text: str) -> list[Result]:
    is_hpcc = "HPC Challenge Benchmark" in text
    if is_hpcc and "End of Summary section" not in text:
        raise SampleFailed("the output ends before hpcc's summary")
    if not is_hpcc and "HPLinpack" in text and "End of Tests" not in text:
        raise SampleFailed("the output ends before HPL's closing lines")
    results = list(map(_row, split_before(text, re.sub("[()]", "", _ROW))))
    for summary in split_before(text, "^Begin of Summary section"):
        rate = number_in(summary, r"^HPL_Tflops=#")
        if rate and number_in(summary, r"^Success=#") == 1:
            results.append(Result("hpcc", [Measurement("HPL_Tflops", rate, "Tflops", "higher")]))
        else:
            results.append(Result("hpcc", error="hpcc reports that it did not succeed"))
    return results or [Result("HPL", error="HPL solved no problem; check its input")]


def _row(text: str) -> Result:
    size, block, rows, columns, rate = re.findall(_ROW, text)[0]
    checks = re.findall(r"\.\.\. (PASSED|FAILED)", text)
    if not checks or "FAILED" in checks:
        return Result("HPL", error=f"the solution for N={size} did not pass HPL's check")
    metric = f"{text.split()[0]} N={size} NB={block} P={rows} Q={columns}"
    return Result("HPL", [Measurement(metric, float(rate), "Gflops", "higher")])
