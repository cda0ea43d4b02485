"""The machine that is measured: its workloads, and the machines that it leans on."""

from dataclasses import asdict, replace

from mitbench import probes
from mitbench.errors import TargetError
from mitbench.hosts.facts import read_boot_id, read_facts
from mitbench.matrix.plan import Slot
from mitbench.runner.booting import begin_slot
from mitbench.runner.context import Context
from mitbench.runner.hypervisor import HypervisorStation
from mitbench.runner.link import Silent
from mitbench.runner.measure.bench import Bench
from mitbench.runner.measure.folders import removal
from mitbench.runner.measure.sites import SCRATCH, assign_sites
from mitbench.runner.settings import take_back_config
from mitbench.runner.station import Station
from mitbench.store.writer import Boot, RunWriter
from mitbench.workloads import Site
from mitbench.workloads.served import client_of


class MeasuredStation(Station):
    def __init__(self, context: Context, run: RunWriter, clients: dict[str, Station]) -> None:
        super().__init__(context)
        self.run, self.clients = run, clients
        self.hypervisor: HypervisorStation | None = None
        self.benches: list[Bench] = []
        self.paused = False
        self.console_bytes = 0

    def lay_out(self, sizes: Site) -> None:
        if self.hypervisor:
            self.context.other_claims.append(self.hypervisor.confirm_claim)
        sizes = replace(sizes, probes=f"{SCRATCH}/mitbench-{self.context.tag}-probes")
        for name, site in assign_sites(self.context.matrix, sizes, self.context.tag).items():
            client = client_of(self.context.matrix.workloads[name])
            own = replace(site, service=self.context.found.services[client]) if client else site
            helper = self.clients[client].context if client else None
            self.benches.append(Bench(self.context, self.run, name, own, helper))

    def lacks_samples(self, slot: Slot) -> bool:
        return any(bench.lacks_samples(slot) for bench in self.benches)

    def _prepare(self) -> None:
        # The first of the workloads that share a folder sets it up for all of them.
        firsts: dict[str, Bench] = {}
        for bench in self.benches:
            if firsts.setdefault(bench.site.folder, bench) is bench:
                bench.make_folders()
        if names := self.context.matrix.probes:
            self._install_probes(names, self.benches[0].site.probes)
        # Recorded after the folders, so undone before them.
        self._record_sweep()
        for bench in firsts.values():
            bench.prepare()
        for bench in self.benches:
            first = firsts[bench.site.folder]
            bench.unprepared, bench.client_site = first.unprepared, first.client_site
        if all(bench.unprepared for bench in self.benches):
            raise TargetError("no workload could be prepared, so there is nothing to measure")

    def _install_probes(self, names: list[str], folder: str) -> None:
        """Root may run them, so no workload's user may own their folder."""
        context, record = self.context, self.context.record
        context.voice.doing("building the probes")
        record.change(
            f"create {folder}", f"mkdir -m 711 {folder}", name="folder", undo=removal(folder)
        )
        probes.install(context.host, context.found.facts.arch, names, folder, record.root)

    def recover(self) -> None:
        if self.hypervisor:
            self.hypervisor.recover()
        super().recover()
        for name, client in self.clients.items():
            self.context.stop.check()
            try:
                client.recover()
            except Silent as error:
                raise Silent(f"client {name}: {error}") from None

    def begin(self, slot: Slot) -> Boot:
        if self.hypervisor is None:
            return begin_slot(self.context, slot)
        outer = self.hypervisor.boot(slot)
        if outer.problem:
            facts = asdict(read_facts(self.context.host))
            boot = replace(outer, facts=facts, problem=f"on the hypervisor, {outer.problem}")
        else:
            boot = begin_slot(self.context, slot)
        idle = boot.idle and outer.idle
        return replace(boot, facts=boot.facts | {"hypervisor": outer.facts}, idle=idle)

    def is_in(self, boot: Boot) -> bool:
        same = read_boot_id(self.context.host) == boot.facts["boot_id"]
        return same and (self.hypervisor is None or self.hypervisor.is_in(boot))

    def end(self, slot: Slot) -> None:
        take_back_config(self.context, slot)
        if self.hypervisor:
            self.hypervisor.end(slot)
        self.keep_console()

    def keep_console(self) -> None:
        """A guest's goes away with it, so what is new is copied to the run folder."""
        if guest := self.context.host.guest:
            with guest.console.open("rb") as console:
                console.seek(self.console_bytes)
                self.run.keep_console(self.context.found.title, console.read())
                self.console_bytes = console.tell()

    def pause(self) -> None:
        """A guest of ours that waits for its turn takes no CPU time from the one that has it."""
        if self.context.host.guest and not self.paused:
            self.context.host.close()
            self.context.host.guest.pause()
            self.paused = True

    def resume(self) -> None:
        if self.context.host.guest and self.paused:
            self.context.host.guest.resume()
            self.paused = False
            self.context.link.recover()
