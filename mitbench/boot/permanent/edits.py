"""Puts flags into the files that boot entries are made from, or takes them out. Pure."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from mitbench.kernel.catalogue import is_mitigation

DEFAULTS = "/etc/default/grub"
# They are read in the order of their names, and cloud images reset the flags in one.
DROP_IN = f"{DEFAULTS}.d/zzz-mitbench.cfg"
KERNEL_CMDLINE = "/etc/kernel/cmdline"
# Any other character means something to the shell, to sed or to GRUB.
PLAIN_FLAG = re.compile(r"\w[\w.,:=/+@%-]*", re.ASCII)

_VARIABLES = ("GRUB_CMDLINE_LINUX", "GRUB_CMDLINE_LINUX_DEFAULT")
_ASSIGNS = r"^[ \t]*(?:export +)?GRUB_CMDLINE_LINUX(?:_DEFAULT)?="
_ASSIGNMENT = re.compile(rf"""{_ASSIGNS}(["'])(?P<flags>(?:\\.|(?!\1).)*)\1""", re.M | re.S)
_UNQUOTED = re.compile(rf"""{_ASSIGNS}(?P<flags>[^"'\s].*)""", re.M)
_OPTIONS = re.compile(r"^[ \t]*options[ \t]+(?P<flags>.*?)[ \t\r]*$", re.M)
_WHOLE_LINE = re.compile(r"^(?!#)(?P<flags>.*\S)", re.M)


@dataclass(frozen=True)
class Change:
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.added or self.removed)

    @classmethod
    def between(cls, words: Collection[str], wanted: Collection[str]) -> "Change":
        """As in a run, the wanted flags take the place of the mitigation flags."""
        own = (word for word in words if is_mitigation(word.partition("=")[0]))
        removed = dict.fromkeys(word for word in own if word not in wanted)
        return cls(tuple(dict.fromkeys(one for one in wanted if one not in words)), tuple(removed))

    @property
    def reversed(self) -> "Change":
        return Change(self.removed, self.added)

    def of(self, words: Iterable[str]) -> list[str]:
        """What follows `--` is init's."""
        own = list(words)
        end = own.index("--") if "--" in own else len(own)
        kept = [word for word in own[:end] if word not in self.removed]
        return [*kept, *(word for word in self.added if word not in kept), *own[end:]]


def edited(path: str, text: str | None, change: Change) -> str | None:
    """None stands for no file."""
    if path == DROP_IN:
        return _drop_in(change) if change else None
    if text is None or not change:
        return text
    places = _places(path, text)
    if not places and change.added:
        flags, name = " ".join(change.added), _VARIABLES[0]
        line = {DEFAULTS: f'{name}="${name} {flags}"', KERNEL_CMDLINE: flags}
        return f"{text.rstrip(chr(10))}\n{line.get(path, f'options {flags}')}\n".lstrip("\n")
    added = [word for word in change.added if word not in words_in(path, text)]
    for place in reversed(places):
        flags = place["flags"]
        for word in map(re.escape, change.removed):
            flags = re.sub(rf"(?:^|[ \t]|(?<=\n)){word}(?![^\s\\])", "", flags)
        if place is places[-1] and added:
            ours, dashes, inits = f"{flags} ".partition(" -- ")
            flags = f"{' '.join([ours.rstrip(' '), *added])}{dashes}{inits}".strip(" ")
        text = text[: place.start("flags")] + flags + text[place.end("flags") :]
    return text


def words_in(path: str, text: str | None) -> list[str]:
    places = _places(path, text or "")
    return [word for place in places for word in place["flags"].replace("\\\n", " ").split()]


def unquoted_words(defaults: str) -> list[str]:
    """Of assignments that are left alone."""
    return [word for one in _UNQUOTED.finditer(defaults) for word in one["flags"].split()]


def _places(path: str, text: str) -> list[re.Match[str]]:
    if path == KERNEL_CMDLINE or is_image(path):
        return [*_WHOLE_LINE.finditer(text)]
    return [*(_ASSIGNMENT if path == DEFAULTS else _OPTIONS).finditer(text)]


def is_image(path: str) -> bool:
    """The text of a unified kernel image is the command line in it."""
    return path.lower().endswith(".efi")


def change_in(drop_in: str) -> Change | None:
    """None unless the file is just as mitbench writes it."""
    found = re.search(r"\(\^\| \)\((\S*)\)\( \|", drop_in)
    removed = re.sub(r"[\[\]]", "", found[1]).split("|") if found else []
    added = "".join(re.findall(r'DEFAULT (.*)"$', drop_in, re.M)[:1]).split()
    change = Change(tuple(added), tuple(removed))
    return change if _drop_in(change).split() == drop_in.split() else None


def _drop_in(change: Change) -> str:
    lines = ["# Written by `mitbench apply`. To take it back: mitbench apply MATRIX --undo"]
    if change.removed:
        words = "|".join(re.sub(r"[.+]", r"[\g<0>]", word) for word in change.removed)
        without = f"sed -E -e :a -e 's#(^| )({words})( |$)#\\1#' -e ta"
        lines += [f'{name}=$(printf %s "${name}" | {without})' for name in _VARIABLES]
    if change.added:
        # The recovery entries do not get these.
        lines.append(f'{_VARIABLES[1]}="${_VARIABLES[1]} {" ".join(change.added)}"')
    return "\n".join(lines) + "\n"
