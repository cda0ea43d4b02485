"""What was measured: enough to repeat it, or to paste into a paper or a mail."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from mitbench.report.blocks import Block, Heading, Items, Paragraph, Section, Table
from mitbench.report.notes import IN_ROUNDS, Notes
from mitbench.report.numbers import amount_of, labels
from mitbench.stats.results import Analysis, ConfigSetup, Setup, WorkloadSetup
from mitbench.text import count, listed

# With more than these, only a full report gives each one's options and command lines.
_MOST_WORKLOADS, _MOST_MACHINES = 12, 4
_MOST_TOOLS, _LONGEST_OPTIONS = 5, 250


def setup_blocks(
    analysis: Analysis, notes: Notes, full: bool, page: bool, brief: bool
) -> Iterator[Block]:
    yield Heading("What was measured", 2)
    if texts := list(dict.fromkeys(labels(run.labels) for run in analysis.runs if run.labels)):
        yield Paragraph(
            f"It has {'; '.join(texts[:_MOST_WORKLOADS])}{'; …' * bool(texts[_MOST_WORKLOADS:])}."
        )
    left_out = {}
    for setup in analysis.setup:
        rebooted = all(series.rebooted for series in analysis.by_target[setup.target])
        boot, mark = ("boot", "") if rebooted else ("round", notes.refer(IN_ROUNDS))
        yield Paragraph(_machine(setup, boot) + mark)
        details = list(_configs(setup, boot))
        if full or len(analysis.setup) <= (1 if brief else _MOST_MACHINES):
            yield from details
        elif details and page:
            yield Section(f"The configs of {setup.target}", details, folded=True)
        elif details:
            left_out["each machine's command lines"] = True
    workloads = [one for setup in analysis.setup for one in setup.workloads]
    lines = list(dict.fromkeys(filter(None, (_workload(one, full or page) for one in workloads))))
    if full or len(lines) <= (_MOST_TOOLS if brief else _MOST_WORKLOADS):
        yield Items(lines)
    else:
        yield Items(_tools(workloads))
        if page:
            yield Section("Each workload", [Items(lines)], folded=True)
        else:
            left_out["each workload's tool and options"] = True
    if left_out:
        yield Paragraph(f"--full lists {', and '.join(left_out)}.")


def _either(values: Iterable[str]) -> str:
    return " or ".join(values)


def _machine(setup: Setup, boot: str) -> str:
    hosts = [host for host in setup.hosts if host != setup.target]
    name = f"{setup.target} ({listed(hosts)})" if setup.target and hosts else setup.target
    facts = [
        _either(setup.cpu),
        setup.cpus and f"{_either(setup.cpus)} CPU{'s' * (setup.cpus != ['1'])}",
        setup.microcode and f"microcode {_either(setup.microcode)}",
        setup.kernel and f"Linux {_either(setup.kernel)}",
        setup.hypervisor_kernel and f"as a guest of Linux {_either(setup.hypervisor_kernel)}",
        setup.knobs and not setup.varies_knobs and f"tuned with {_either(setup.knobs)}",
        "under software emulation" * setup.emulated,
    ]
    known = ", ".join(fact for fact in facts if isinstance(fact, str) and fact)
    days = " to ".join(dict.fromkeys(filter(None, (setup.first_day, setup.last_day))))
    when = f"{'From' if ' ' in days else 'On'} {days}, each" if days else "Each"
    boots = [config.boots for config in setup.configs]
    amount = f"{amount_of(boots, boot)} and " if all(boots) else ""
    amount += amount_of([config.samples for config in setup.configs], "sample")
    lead = ": ".join(filter(None, (name or listed(hosts), known)))
    workloads = count(len(setup.workloads), "workload")
    return f"{lead}{'. ' * bool(lead)}{when} config had {amount}, of {workloads}."


def _configs(setup: Setup, boot: str) -> Iterator[Block]:
    def described(config: ConfigSetup) -> str:
        parts = [f"Linux {_either(config.kernel)}"] * (len(setup.kernel) > 1)
        parts += [_either(config.cmdline), _either(config.options)]
        parts += [f"on the hypervisor: {line}" for line in config.hypervisor_cmdline]
        return "; ".join(filter(None, parts))

    texts = [described(config) for config in setup.configs]
    if any(texts):
        rows = [
            [config.config, str(config.boots), str(config.samples), text]
            for config, text in zip(setup.configs, texts, strict=True)
        ]
        yield Table(["config", f"{boot}s", "samples", "command line and settings"], rows, "<>><")


def _tool(workload: WorkloadSetup) -> str:
    version = _either(workload.version)
    named = workload.kind.lower() in version.lower()
    return version if named else f"{workload.kind} {version}".strip()


def _workload(workload: WorkloadSetup, whole: bool) -> str:
    options = _either(text for text in workload.options if not text.startswith("sha-"))
    if len(options) > _LONGEST_OPTIONS and not whole:
        options = f"{options[:_LONGEST_OPTIONS]}…"
    text = "; ".join(filter(None, (_tool(workload), options)))
    return text and f"{workload.workload or 'The workload'}: {text}"


def _tools(workloads: list[WorkloadSetup]) -> list[str]:
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for workload in workloads:
        names[_tool(workload)][workload.workload] = None
    names.pop("", None)
    if len(names) > _MOST_TOOLS:
        return [f"The tools: {listed(names, _MOST_WORKLOADS)}"]
    return [f"{tool}: {listed(own)}" for tool, own in names.items()]
