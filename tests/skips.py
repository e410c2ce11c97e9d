"""`--no-skips`, for machines that should have everything: there, a skip is a missing install."""

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="fail any test that skips, unless it needs hardware"
    )


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    report = yield
    return _fail_if_skipped(report, collector)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    return _fail_if_skipped(report, item)


def _fail_if_skipped(report, node):
    skipped = report.skipped and not hasattr(report, "wasxfail")
    if skipped and node.config.getoption("no_skips") and not node.get_closest_marker("hardware"):
        _, _, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"{reason} (only tests marked `hardware` may skip under --no-skips)"
    return report
