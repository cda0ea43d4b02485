"""Which files give a host's boot entries their flags, and what a change makes of them."""

import re
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from shlex import quote

from mitbench.boot import uki
from mitbench.boot.grub_syntax import find_entry, without_device
from mitbench.boot.method import Unsuitable
from mitbench.boot.permanent.edits import (
    DEFAULTS,
    DROP_IN,
    KERNEL_CMDLINE,
    PLAIN_FLAG,
    Change,
    change_in,
    edited,
    is_image,
    unquoted_words,
    words_in,
)
from mitbench.boot.permanent.menu import default_entry
from mitbench.boot.permanent.record import RECORD, Record, Texts, digest
from mitbench.boot.stock_entry import Grub, find_grub, locate, read_bls
from mitbench.boot.systemd_boot import Booted, find_systemd_boot
from mitbench.hosts.host import Host
from mitbench.kernel.cmdline import Cmdline, Token, parse

# These write the entries anew from settings of their own.
_OTHER_TOOLS = "command -v kernelstub || command -v nixos-rebuild || ls -d /run/ostree-booted"
_VENDORS_CMDLINE = "/usr/lib/kernel/cmdline"


@dataclass(frozen=True)
class Layout:
    texts: Texts
    """In the order in which to write them."""
    record: Record
    stock: Cmdline
    grub: Grub | None = None
    """Where grub.cfg has the flags, and so has to be made anew."""
    menu: str = ""
    entry: str = ""
    """Otherwise, the BLS file of the running kernel, or its unified image."""
    has_one_shot: bool = False
    """Of the owner's, which a reboot would use up."""
    images: Mapping[str, uki.Section] = field(default_factory=dict)
    """Where each unified kernel image among the `texts` has its command line."""

    @property
    def menu_file(self) -> str:
        return f"{self.grub.folder}/grub.cfg" if self.grub else ""

    def planned(self, name: str, flags: Cmdline) -> Record:
        """From the owner's own flags, before any earlier `apply`. May raise Unsuitable."""
        self._refuse_what_cannot_be_followed()
        texts, wanted = self.record.taken_back(self.texts), [one.text for one in flags.kernel]
        own = self.record.change.reversed.of(token.text for token in self.stock.kernel)
        change = Change.between(own, wanted)
        for word in (*change.added, *change.removed):
            if not PLAIN_FLAG.fullmatch(word):
                why = f"`{word}` would need quoting in the boot files; add that one by hand"
                raise Unsuitable(why)
        if Change.between(unquoted_words(texts.get(DEFAULTS) or ""), wanted).removed:
            raise Unsuitable(f"put the flags in {DEFAULTS} in double quotes")
        changes, own_flags = {}, {*Change.between(own, ()).removed}
        for path, text in texts.items():
            words = words_in(path, text)
            # An entry with other mitigation flags than the default one is there for a reason.
            is_like = {*Change.between(words, ()).removed} == own_flags
            is_ours = is_like or path in (DEFAULTS, KERNEL_CMDLINE)
            changes[path] = Change.between(words, wanted) if is_ours else Change()
        changes |= {DROP_IN: change} if DROP_IN in texts else {}
        plan = Record(name, change, texts, {}, changes)
        for path in self.images:
            self.image_script(path, self.texts_for(plan)[path])
        return plan

    def image_script(self, path: str, text: str | None) -> str:
        """Raises Unsuitable if the text does not fit."""
        return uki.rewriting_script(self.texts[path] or "", self.images[path], text or "")

    def texts_for(self, plan: Record) -> dict[str, str | None]:
        own = self.record.taken_back(self.texts).items()
        return {path: edited(path, text, plan.changes.get(path, Change())) for path, text in own}

    def _refuse_what_cannot_be_followed(self) -> None:
        if self.grub:
            lines = [one.words for one in default_entry(self.menu, self.grub.environment)]
        elif "kernelopts" in (self.texts[self.entry] or ""):
            raise Unsuitable(
                "its entries take their flags from GRUB's variable kernelopts. Use grubby, as in "
                "`grubby --update-kernel=ALL --args=nosmt`"
            )
        else:
            lines = [words_in(self.entry, self.texts[self.entry])]
        for own in (_as_line(words).mitigation_flags for words in lines):
            if odd := sorted(map(str, {*own} ^ {*self.stock.mitigation_flags})):
                raise Unsuitable(
                    f"the running kernel and the default entry differ in `{' '.join(odd)}`. Reboot "
                    "it first; if that changes nothing, those come from a variable or the kernel"
                )

    def menu_problem(self, new: str, change: Change) -> str | None:
        """Why the new menu's default would be another boot than this one with that change."""
        assert self.grub
        before, after = (default_entry(one, self.grub.environment) for one in (self.menu, new))
        if not after or len(before) != len(after):
            return "it has no default entry that is like the present one"
        kernel = without_device(self.stock.value("BOOT_IMAGE") or "")
        booted = find_entry(self.menu, self.stock)
        if after[0].kernel != kernel:
            return f"it would boot {after[0].kernel}, not {kernel}"
        if booted and booted.initrds not in [one.initrds for one in after]:
            got, tried = (" ".join(one) or "none" for one in (after[0].initrds, booted.initrds))
            return f"its initrds would be {got}, not {tried}"
        for old, now in zip(before, after, strict=True):
            wanted = _as_line(change.of(self.record.change.reversed.of(old.words)))
            own = _as_line(now.words)
            if extra := sorted(map(str, {*own.kernel} - {*wanted.kernel})):
                return f"it would also have `{' '.join(extra)}`"
            if missing := sorted(map(str, {*wanted.kernel} - {*own.kernel})):
                return f"it would lack `{' '.join(missing)}`"
        return None


def _as_line(words: list[str]) -> Cmdline:
    return parse(" ".join(str(Token(word)) for word in words))


def read_layout(host: Host, stock: Cmdline) -> Layout:
    """Changes nothing. May raise Unsuitable."""
    if other := host.run(f"{{ {_OTHER_TOOLS}; }} 2>/dev/null", root=True).stdout.strip():
        raise Unsuitable(f"its boot entries are written by another tool ({other}); use that")
    record = Record.read(_read(host, [RECORD]).get(RECORD))
    if booted := find_systemd_boot(host):
        booted.require_entry()
        if booted.is_unified and not words_in("", booted.text):
            return _with_images(host, booted, record, stock)
        return _with_entries(host, booted.root, [], read_bls(booted.text).kernel, record, stock)
    if not (grub := find_grub(host, stock)):
        raise Unsuitable("it was not booted by GRUB or systemd-boot")
    is_pending = bool(re.search("^next_entry=.", grub.environment, re.M))
    if grub.uses_bls:
        kernel = without_device(stock.value("BOOT_IMAGE") or "")
        layout = _with_entries(host, "/boot", [DEFAULTS], kernel, record, stock)
        return replace(layout, has_one_shot=is_pending)
    layout = Layout({}, record, stock, grub, has_one_shot=is_pending)
    texts = _read(host, [DROP_IN, DEFAULTS, layout.menu_file])
    mkconfig = f"$(command -v {grub.tools}-mkconfig)"
    said = (
        f'[ -n "{mkconfig}" ] || exit 2; [ -d {DEFAULTS}.d ] && grep -q default/grub.d {mkconfig}'
    )
    status = host.run(said, root=True).status
    if status == 2 or (status and DEFAULTS not in texts):
        raise Unsuitable(f"it lacks {grub.tools}-mkconfig or {DEFAULTS}")
    path = DEFAULTS if status else DROP_IN
    layout = replace(layout, texts={path: texts.get(path)}, menu=texts[layout.menu_file])
    if path != DROP_IN or (text := texts.get(DROP_IN)) is None:
        return layout
    if (change := change_in(text)) is None:
        raise Unsuitable(f"{DROP_IN} has lines that are not mitbench's; move them to another file")
    # Someone has made it from what --print shows.
    found = Record(DROP_IN, change, {DROP_IN: None}, {DROP_IN: digest(text)}, {DROP_IN: change})
    return layout if change == record.change else replace(layout, record=found)


def _with_entries(
    host: Host, root: str, more: list[str], kernel: str, record: Record, stock: Cmdline
) -> Layout:
    """As grubby does it. kernel-install gives a new kernel the flags of /etc/kernel/cmdline, or
    else those of the running one."""
    found = _read(host, [f"{quote(root)}/loader/entries/*.conf"])
    texts = _for_new_kernels(host, more)
    lines = {path: _as_line(words_in(path, text)) for path, text in found.items()}
    kernels = {path: read_bls(text).kernel for path, text in found.items()}
    if not (running := [path for path, one in kernels.items() if one and kernel.endswith(one)]):
        raise Unsuitable(f"no file in {root}/loader/entries names the running kernel, {kernel}")
    own = min(running, key=lambda path: len({*lines[path].kernel} ^ {*stock.kernel}))
    # Another system may share the partition.
    ours = (
        path
        for path in found
        if kernels[path] and _system_of(lines[path]) == _system_of(lines[own])
    )
    return Layout(texts | {path: found[path] for path in ours}, record, stock, entry=own)


def _with_images(host: Host, booted: Booted, record: Record, stock: Cmdline) -> Layout:
    own, *_ = locate(host, read_bls(booted.text), (booted.root,))
    texts, images = _for_new_kernels(host, []), {}
    for path in dict.fromkeys([own, *filter(is_image, booted.images)]):
        try:
            text, section = uki.read_cmdline(host, path)
        except Unsuitable:
            if path == own:
                raise
            continue
        if path == own or _system_of(parse(text)) == _system_of(stock):
            texts[path], images[path] = text, section
    return Layout(texts, record, stock, entry=own, images=images)


def _for_new_kernels(host: Host, more: list[str]) -> dict[str, str]:
    texts = _read(host, [*more, KERNEL_CMDLINE, _VENDORS_CMDLINE])
    if texts.pop(_VENDORS_CMDLINE, None) is not None and KERNEL_CMDLINE not in texts:
        raise Unsuitable(f"new kernels would get {_VENDORS_CMDLINE}; copy it to {KERNEL_CMDLINE}")
    return texts


def _system_of(line: Cmdline) -> object:
    return line.value("root"), line.value("rootflags")


def _read(host: Host, patterns: list[str]) -> dict[str, str]:
    """Those that exist, byte for byte."""
    script = f"""for file in {" ".join(patterns)}; do
    [ ! -f "$file" ] || {{ printf '%s\\0' "$file"; base64 <"$file"; printf '\\0'; }}
done"""
    fields = host.check("read the boot files", script, root=True).split("\0")[:-1]
    pairs = zip(fields[::2], fields[1::2], strict=True)
    return {path: b64decode(text).decode(errors="surrogateescape") for path, text in pairs}
