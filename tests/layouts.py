"""The frequency files of real machines, from listings that their owners posted to kernel lists.

Each listing shows one CPU's folder, used here for two. The switches for all CPUs lie outside
that folder, and are added as the kernel's admin-guide/pm documents give them.
"""

CPU = "sys/devices/system/cpu"
INTEL, AMD = "vendor_id\t: GenuineIntel", "vendor_id\t: AuthenticAMD"


def _policies(driver, governors, governor, limits, hardware, **more):
    files = {
        "scaling_driver": driver,
        "scaling_available_governors": governors,
        "scaling_governor": governor,
        "scaling_min_freq": limits[0],
        "scaling_max_freq": limits[1],
        "scaling_setspeed": "<unsupported>",
        "cpuinfo_min_freq": hardware[0],
        "cpuinfo_max_freq": hardware[1],
    }
    return {
        f"{CPU}/cpufreq/policy{number}/{name}": text
        for number in (0, 1)
        for name, text in (files | more).items()
    }


def _active(driver, limits, hardware, preference, **more):
    return _policies(
        driver,
        "performance powersave",
        "powersave",
        limits,
        hardware,
        energy_performance_preference=preference,
        energy_performance_available_preferences=(
            "default performance balance_performance balance_power power"
        ),
        **more,
    )


LAYOUTS = {
    # Doug Smythies, June 2020: Linux 5.7, a Core i5-9600K.
    "intel_pstate": {
        **_active(
            "intel_pstate",
            (800000, 4600000),
            (800000, 4600000),
            "balance_performance",
            base_frequency=3700000,
        ),
        f"{CPU}/intel_pstate/no_turbo": 0,
        "proc/cpuinfo": INTEL,
    },
    # René Rebe: a Ryzen 9 5950X, whose minimum is above the hardware's.
    "amd-pstate": {
        **_active(
            "amd-pstate-epp",
            (1748178, 5276318),
            (572131, 5276318),
            "balance_performance",
            amd_pstate_max_freq=5276318,
            amd_pstate_lowest_nonlinear_freq=1748178,
            boost=1,
        ),
        "proc/cpuinfo": AMD,
    },
    # Artem Tashkinov, kernel bug 217931: Linux 6.7, a Ryzen 7 5800X with its maximum lowered.
    "amd-pstate without a boost switch": {
        **_active(
            "amd-pstate-epp",
            (550000, 4000000),
            (550000, 4929000),
            "performance",
            amd_pstate_max_freq=4929000,
            amd_pstate_lowest_nonlinear_freq=1752000,
        ),
        "proc/cpuinfo": AMD,
    },
    # Sergio P., July 2017: a Ryzen. His kernel offered no boost switch; this one does.
    "acpi-cpufreq on AMD": {
        **_policies(
            "acpi-cpufreq",
            "userspace powersave conservative ondemand performance schedutil",
            "ondemand",
            (2200000, 3400000),
            (2200000, 3400000),
            scaling_available_frequencies="3400000 3000000 2200000",
            bios_limit=3400000,
        ),
        f"{CPU}/cpufreq/boost": 1,
        "proc/cpuinfo": AMD,
    },
    # Pavel Machek, November 2016: a ThinkPad X60, whose firmware holds the clock down.
    "acpi-cpufreq on Intel": {
        **_policies(
            "acpi-cpufreq",
            "conservative powersave schedutil ondemand performance",
            "performance",
            (1000000, 1000000),
            (1000000, 1833000),
            scaling_available_frequencies="1833000 1333000 1000000",
            bios_limit=1000000,
        ),
        f"{CPU}/cpufreq/boost": 1,
        "proc/cpuinfo": INTEL,
    },
}
