"""Where a target's servers meet their clients. Changes nothing."""

import re
from ipaddress import ip_address

from mitbench.matrix.model import Matrix
from mitbench.runner.inspection import Inspection, Rig
from mitbench.workloads.base import Service
from mitbench.workloads.served import IS_LISTENING


def find_services(rig: Rig, matrix: Matrix) -> None:
    for found in rig.machines if rig.clients else []:
        if found.target.qemu:
            from mitbench.lab.guest import CONTROLLER_ADDRESS, GUEST_ADDRESS

            service = Service(GUEST_ADDRESS, "127.0.0.1", found.port, CONTROLLER_ADDRESS)
            found.services = dict.fromkeys(rig.clients, service)
            continue
        address = found.target.address or ""
        _check_listener(found, address)
        for name, client in rig.clients.items():
            source = matrix.clients[name].address or _source_address(client, address)
            found.services[name] = Service(address, address, found.port, source)


def _check_listener(found: Inspection, address: str) -> None:
    listed = found.host.run("ip -o address || hostname -I").stdout
    own = re.findall(r"inet6? ([\da-f.:]+)", listed) or listed.split()
    if own and address not in own and not ip_address(address).is_loopback:
        found.problems.append(f"`address` is {address}, but its own are {', '.join(own)}")
    while not found.leftover and found.host.run(f"port={found.port}; {IS_LISTENING}").status == 0:
        if found.target.port:
            found.problems.append(f"something listens on port {found.port}; name another `port`")
            return
        found.port += 1


def _source_address(client: Inspection, server: str) -> str:
    if ip_address(server).is_loopback:
        return "::1" if ":" in server else "127.0.0.1"
    route = re.search(r"\bsrc ([\da-f.:]+)", client.host.run(f"ip route get {server}").stdout)
    if route is None:
        client.problems.append(
            f"cannot tell which of its addresses reaches {server}; give the client an `address`"
        )
    return route[1] if route else ""
