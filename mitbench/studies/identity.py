"""What tells one workload's work from another's: its options, its files, and mended defaults."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from mitbench import local_files
from mitbench.masking import Mask
from mitbench.schema import LIMITS
from mitbench.workloads import Workload

# These change no sample, so they may change between nights and when a run is resumed.
_FREE = {"timeout", "retries", *LIMITS}
# These say how much is measured, and not what.
AMOUNTS = {"samples", "warmup", "group", "counters"}


class Identities:
    """It reads each set of files once, since many workloads may name one large folder."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self._digest_of = cache(_digest_of_files)

    def of(self, workload: Workload) -> dict[str, Any]:
        """Equal for two workloads that do the same work.

        Defaults and the folders of its files are left out, so that a new option or another checkout
        changes nothing. Where a default changes, the revision does. Secrets are masked, so a new
        token changes nothing either, and no digest can be used to guess one.
        """
        options = workload.model_dump(exclude=_FREE | AMOUNTS, exclude_defaults=True)
        chosen = self.mask.settings(options)
        if (revision := workload.revision + workload.is_mended()) > 1:
            chosen["#revision"] = revision
        if contents := self.contents(workload):
            chosen["#contents"] = contents
        text = json.dumps(chosen, default=lambda value: getattr(value, "name", str(value)))
        return dict(json.loads(text))

    def contents(self, workload: Workload) -> dict[str, str]:
        """A digest for each option that names files."""
        return {name: self._digest_of(*paths) for name, paths in workload.named_files().items()}

    def stored(self, workload: Workload) -> dict[str, Any]:
        """Its entry in run.json."""
        same = self.of(workload)
        about = {"compute_only": workload.is_compute_only(), "parameters": _digest(same)}
        about["contents"] = same.get("#contents", {})
        if former := _former_digests(same, workload.model_fields_set):
            about["former_parameters"] = " ".join(former)
        elif _keeps_a_former_default(workload, same):
            about["former_parameters"] = about["parameters"]
        options: dict[str, Any] = self.mask.settings(workload.model_dump(mode="json"))
        return options | about


def _digest_of_files(*paths: Path) -> str:
    return local_files.digest(local_files.list_entries(paths))


def _digest(identity: dict[str, Any]) -> str:
    return "sha-" + hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:8]


def _former_digests(identity: dict[str, Any], written: set[str]) -> list[str]:
    """What the same entry of a matrix gave under each earlier revision."""
    own = {name: value for name, value in identity.items() if name in written}
    # Release 0.1 did not look into files.
    files = {name: value for name, value in identity.items() if name == "#contents"}
    earlier = [own, own | files] if "#revision" in identity else []
    earlier += [own | files | {"#revision": n} for n in range(2, identity.get("#revision", 1))]
    return list(dict.fromkeys(map(_digest, earlier)))


def _keeps_a_former_default(workload: Workload, identity: dict[str, Any]) -> bool:
    """Its digest is then the one that the entry without that key used to have."""
    others = workload.model_fields_set & identity.keys()
    return type(workload).model_construct(others, **dict(workload)).is_mended()


def with_stored_defaults(workload: Workload, stored: dict[str, Any]) -> Workload:
    """A default that has been mended since a run began must not change its work."""
    today = workload.model_dump(mode="json", exclude=workload.model_fields_set | _FREE | AMOUNTS)
    known = workload.former_defaults | stored
    then = {name: known[name] for name in today if known.get(name, today[name]) != today[name]}
    if not then:
        return workload
    return type(workload).model_validate(workload.model_dump(exclude_unset=True) | then)
