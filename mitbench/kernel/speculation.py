"""Whether a kernel lets one process turn a mitigation on for itself (prctl). Pure."""

from collections.abc import Mapping


def refusal(which: str, process: Mapping[str, str], status: Mapping[str, str]) -> str | None:
    """`process` has the Speculation lines of /proc/self/status."""
    if which == "ssbd":
        state = process.get("Speculation_Store_Bypass", "unknown")
        why = {
            "thread vulnerable": None,
            "not vulnerable": "this CPU is not affected",
            "vulnerable": "the CPU or its microcode lacks SSBD, or the kernel's flags turn it off",
            "unknown": "this kernel has no such control",
        }.get(state, "every process here has it already")
        return why and f"`ssbd` cannot be turned on: {why} (Speculation_Store_Bypass: {state})"
    text = status.get("spectre_v2", "unknown")
    if "STIBP: conditional" in text:
        is_on = "disabled" in process.get("SpeculationIndirectBranch", "")
        why = "every process here has it already" if is_on else None
    elif "STIBP: forced" in text or "STIBP: always-on" in text:
        why = "every process here has it already"
    else:
        why = "SMT is off, the CPU lacks STIBP or needs none, or the kernel's flags turn it off"
    return why and f"`stibp` cannot be turned on: {why} (spectre_v2: {text})"
