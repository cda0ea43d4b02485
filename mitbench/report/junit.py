"""A gate's checks as JUnit XML, which CI systems show as tests."""

import re
from xml.etree import ElementTree

from mitbench.report.gate import check_text, drift_text, sight_text
from mitbench.studies.gate import Gate
from mitbench.text import printable


def render(gate: Gate) -> str:
    root = ElementTree.Element("testsuites", name="mitbench gate")
    suite = ElementTree.SubElement(root, "testsuite", name=_text(gate.source))
    differed = "\n".join(map(_text, map(drift_text, gate.differences)))

    def add(group: str, target: str, name: str, kind: str, message: str) -> None:
        owner = _text(".".join(filter(None, ("mitbench", target, group))))
        case = ElementTree.SubElement(suite, "testcase", classname=owner, name=_text(name))
        detail = ElementTree.SubElement(case, kind)
        detail.text = _text(message)
        if kind != "system-out":
            detail.set("message", detail.text)
            detail.text += f"\nWhat differed:\n{differed}" if differed else ""

    for lost in gate.security_failures:
        add("mitigations", lost.target, f"{lost.name} ({lost.config})", "failure", str(lost))
    for check in gate.checks:
        kind = "error" if check.outcome == "missing" else "system-out"
        name, message = f"{check.key.series} ({check.config})", check_text(check)
        name += f" over {check.against}" * (check.kind == "cost")
        kind = "failure" if gate.fails(check) else kind
        add(check.kind, check.target, name, kind, f"{check.outcome}: {message}")
    remarks = filter(None, [sight_text(gate), *map(str, gate.warnings)])
    ElementTree.SubElement(suite, "system-out").text = "\n".join(map(_text, remarks))
    for element in (root, suite):
        for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(name, str(len(list(suite.iter(tag)))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _text(words: str) -> str:
    """XML has no way at all to write some characters."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(words))
