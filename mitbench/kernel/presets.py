"""Named configs, spelt out for each architecture.

None is written as `mitigations=off` plus one flag, whose outcome depends on the kernel version.
"""

_NO_SPECTRE = (
    "nospectre_v1 nospectre_v2 spectre_v2_user=off spectre_bhi=off spec_store_bypass_disable=off "
    "retbleed=off spec_rstack_overflow=off indirect_target_selection=off vmscape=off"
)
_NOTHING_ELSE = (
    "l1tf=off mds=off tsx_async_abort=off mmio_stale_data=off reg_file_data_sampling=off "
    "srbds=off gather_data_sampling=off tsa=off kvm.nx_huge_pages=off"
)

PRESETS = {
    "spectre-only": {"x86_64": f"nopti {_NOTHING_ELSE}", "aarch64": "kpti=0"},
    "meltdown-only": {
        "x86_64": f"{_NO_SPECTRE} {_NOTHING_ELSE}",
        "aarch64": "nospectre_v2 nospectre_bhb ssbd=force-off",
    },
    # `auto,nosmt` alone leaves SMT on wherever no bug of the CPU requires it off.
    "all-nosmt": {"x86_64": "mitigations=auto,nosmt nosmt", "aarch64": "mitigations=auto nosmt"},
}
