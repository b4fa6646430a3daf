"""Fails if a test was skipped in one of pytest's JUnit XML reports and ran in none of the others.

Usage: python .ci/check_skips.py REPORT...
"""

import sys
from collections import Counter
from collections.abc import Iterable
from xml.etree import ElementTree

# Skip reasons that depend on hardware or data, which CI cannot install.
ALLOWED_REASONS = (
    "requires a CUDA GPU",
    "JAX has an accelerator",
    "set SEQJAX_DATA to a directory with the real corpora",
)


def find_unexecuted_tests(report_paths: Iterable[str]) -> dict[str, str]:
    """Returns the last skip reason of each test or module that ran in none of the reports."""
    executed, skip_reasons = set(), {}
    for path in report_paths:
        for case in ElementTree.parse(path).iter("testcase"):
            # A module that is skipped during collection has a name, but no class name.
            module, name = case.get("classname", ""), case.get("name", "")
            test_id = f"{module}::{name}" if module else name
            skip = case.find("skipped")
            if skip is None or skip.get("type") == "pytest.xfail":
                executed |= {test_id, module}
            else:
                skip_reasons[test_id] = skip.get("message", "") if module else skip.text or ""
    return {test_id: reason for test_id, reason in skip_reasons.items() if test_id not in executed}


def main() -> None:
    """Prints the allowed skips by reason, and exits with status 1 if there are any others."""
    skip_reasons = find_unexecuted_tests(sys.argv[1:])
    reason_counts = Counter(skip_reasons.values())
    for reason in ALLOWED_REASONS:
        if reason_counts[reason]:
            print(f"{reason_counts[reason]} tests did not run: {reason}")
    errors = [
        f"{test_id} ran in no environment: {reason}"
        for test_id, reason in skip_reasons.items()
        if reason not in ALLOWED_REASONS
    ]
    if errors:
        sys.exit("\n".join(errors))
    print("No unexpected skips")


if __name__ == "__main__":
    main()
