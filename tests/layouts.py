"""The frequency files of three drivers, as the kernel's admin-guide/pm documents lay them out."""

CPU = "sys/devices/system/cpu"


def _policies(driver, governors, governor, low, high, **more):
    files = {
        "scaling_driver": driver,
        "scaling_available_governors": governors,
        "scaling_governor": governor,
        "scaling_min_freq": low,
        "scaling_max_freq": high,
    }
    return {
        f"{CPU}/cpufreq/policy{number}/{name}": text
        for number in (0, 1)
        for name, text in (files | more).items()
    }


_MANY = "conservative ondemand userspace powersave performance schedutil"
_PREFERENCE = {"energy_performance_preference": "balance_power"}
INTEL, AMD = "vendor_id\t: GenuineIntel", "vendor_id\t: AuthenticAMD"

# The owner has moved each minimum off its default.
LAYOUTS = {
    "intel_pstate": {
        **_policies(
            "intel_pstate", "performance powersave", "powersave", 1200000, 4000000, **_PREFERENCE
        ),
        f"{CPU}/intel_pstate/no_turbo": 0,
        "proc/cpuinfo": INTEL,
    },
    "amd-pstate": {
        **_policies(
            "amd-pstate-epp",
            "performance powersave",
            "powersave",
            900000,
            5100000,
            boost=1,
            **_PREFERENCE,
        ),
        "proc/cpuinfo": AMD,
    },
    "acpi-cpufreq on AMD": {
        **_policies("acpi-cpufreq", _MANY, "conservative", 2200000, 3600000),
        f"{CPU}/cpufreq/boost": 1,
        "proc/cpuinfo": AMD,
    },
    "acpi-cpufreq on Intel": {
        **_policies("acpi-cpufreq", _MANY, "schedutil", 1600000, 3401000),
        f"{CPU}/cpufreq/boost": 1,
        "proc/cpuinfo": INTEL,
    },
}
