"""Fail if pytest's reports show a skipped test, unless it only lacked the public graphs."""

import sys
from xml.etree import ElementTree

from tests.graphs import needs_data

skipped = [
    f"Skipped: {case.get('classname')} {case.get('name')}: {skip.get('message')}"
    for report in sys.argv[1:]
    for case in ElementTree.parse(report).iter("testcase")
    for skip in case.iter("skipped")
    if skip.get("message") != needs_data.kwargs["reason"]
]
sys.exit("\n".join(skipped) or 0)
