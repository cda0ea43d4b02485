"""A workload's private folders, on the target and on its client."""

import secrets
from dataclasses import replace
from posixpath import dirname
from shlex import join, quote

from mitbench.runner.context import Context
from mitbench.runner.measure.sites import user_for
from mitbench.workloads import Site, Workload


def make_folders(context: Context, workload: Workload, site: Site) -> None:
    folders = " ".join(map(quote, {site.folder, site.data}))
    context.record.change(
        f"create {site.data}",
        f"mkdir -m 700 {folders}\n{_chown(context, workload, folders)}",
        name="folder",
        undo=f"chmod -R u+rwX {folders} 2>/dev/null || true\n{removal(site.folder, site.data)}",
    )


def make_client_site(context: Context, workload: Workload, site: Site, client: Context) -> Site:
    """Both sides get the password in a file, since any user can read a job's script in /proc."""
    write = f"umask 077; echo {secrets.token_hex(16)} >password"
    script = f"cd {quote(site.folder)}; {write}\n{_chown(context, workload, 'password')}"
    context.record.change("write the client's password", script)
    folder = f"{site.folder}-client-{secrets.token_hex(3)}"
    script = f"mkdir -m 700 {folder}; cd {folder}; {write}"
    if client.record.root:
        script += f"\nchown -R {quote(f'{client.found.facts.user}:')} ."
    client.record.change(f"create {folder}", script, name="folder", undo=removal(folder))
    return replace(site, folder=folder, data=folder)


def removal(*folders: str) -> str:
    parents = dict.fromkeys(map(dirname, folders))
    return f"rm -rf {join(dict.fromkeys(folders))}\nflush {join(parents)}"


def _chown(context: Context, workload: Workload, paths: str) -> str:
    login = context.found.facts.user
    owner = quote(f"{user_for(workload, login) or login}:")
    return f"chown {owner} {paths}" if context.record.root else ""
