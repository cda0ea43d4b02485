"""Whether an encrypted disk will unlock by itself in a config's boot. Pure."""

import json
import re
from base64 import urlsafe_b64decode
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

# GRUB measures its commands into 8 and its files into 9. Linux measures the line into 9, and
# systemd-boot into 12.
CMDLINE_PCRS = frozenset({8, 9, 12})
# The firmware measures the kernel's file into 4, and systemd-stub its parts into 11.
IMAGE_PCRS = frozenset({4, 11})
_ASKS = re.compile(r"keyscript=[^,]*(keyctl|askpass|gnupg|opensc|decrypt_ssl)")


class Unlocking(Enum):
    BY_ITSELF = auto()
    BY_A_PERSON = auto()
    SEALED = auto()
    """To a measurement that will differ."""
    UNKNOWN = auto()


@dataclass(frozen=True)
class Disk:
    """A line of crypttab, with the tokens of that disk's LUKS header."""

    name: str
    key: str
    options: str
    tokens: str = ""
    """As JSON, one to a line."""
    pcrlock: str = ""
    """The policy of systemd-pcrlock, as JSON."""

    def unlocking(self, changed: Collection[int]) -> Unlocking:
        if {"noauto", "nofail"} & {*self.options.split(",")}:
            return Unlocking.BY_ITSELF
        ways = {self._by_token(line, changed) for line in self.tokens.splitlines() if line}
        if named := re.search(r"tpm2-pcrs=([^,]*)", self.options):
            ways = ways or {_by_pcrs(named[1], changed)}
        if _ASKS.search(self.options) or re.search("fido2-|pkcs11-", self.options):
            ways.add(Unlocking.BY_A_PERSON)
        elif "tpm2-device" in self.options:
            ways = ways or {Unlocking.UNKNOWN}
        elif self.key not in ("", "none", "-") or "keyscript=" in self.options:
            ways.add(Unlocking.BY_ITSELF)
        # One way that works is enough.
        order = (Unlocking.BY_ITSELF, Unlocking.SEALED, Unlocking.UNKNOWN)
        return next((one for one in order if one in ways), Unlocking.BY_A_PERSON)

    def _by_token(self, line: str, changed: Collection[int]) -> Unlocking:
        try:
            token = json.loads(line)
            if token["type"] == "clevis":
                return _by_clevis(token["jwe"]["protected"], changed)
            if token["type"] != "systemd-tpm2":
                return Unlocking.BY_A_PERSON
            # A signed policy holds for every image that its owner signs, but not for another line.
            signed = {*token.get("tpm2_pubkey_pcrs", [])} - IMAGE_PCRS
            pcrs = [*token.get("tpm2-pcrs", []), *signed]
            if token.get("tpm2_pcrlock"):
                pcrs += [one["pcr"] for one in json.loads(self.pcrlock)["pcrValues"]]
        except (ValueError, KeyError, TypeError):
            return Unlocking.UNKNOWN
        way = _by_pcrs(pcrs, changed)
        return Unlocking.BY_A_PERSON if token.get("tpm2-pin") and way != Unlocking.SEALED else way


def _by_clevis(header: str, changed: Collection[int]) -> Unlocking:
    clevis = json.loads(urlsafe_b64decode(f"{header}=="))["clevis"]
    if clevis["pin"] != "sss":
        return _by_pcrs(clevis.get("tpm2", {}).get("pcr_ids", ""), changed)
    shares = [_by_clevis(one.partition(".")[0], changed) for one in clevis["sss"]["jwe"]]
    is_enough = shares.count(Unlocking.BY_ITSELF) >= clevis["sss"]["t"]
    return Unlocking.BY_ITSELF if is_enough else Unlocking.SEALED


def _by_pcrs(written: Any, changed: Collection[int]) -> Unlocking:
    pcrs = {int(number) for number in re.findall(r"\d+", str(written))}
    return Unlocking.BY_ITSELF if pcrs.isdisjoint(changed) else Unlocking.SEALED
