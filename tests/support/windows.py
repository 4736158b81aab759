"""What is left out on Windows, and why. Only there does tests/conftest.py load this plugin."""

import socket
import sys
from fnmatch import fnmatchcase
from types import ModuleType
from unittest import SkipTest
from unittest.mock import Mock

import pytest

_BROWSER, _SERVER = "needs a browser", "needs a server that is set up for Linux"
_TERMINAL, _LIMITS, _MODES = "needs a POSIX terminal", "needs POSIX resource limits", "needs POSIX file modes"

# A test is left out when it calls into one of these modules or functions, or asks for one of these fixtures.
_MODULES = {
    "playwright.sync_api": _BROWSER,
    "selenium.common": _BROWSER,
    "selenium.webdriver": _BROWSER,
    "selenium.webdriver.common.by": _BROWSER,
    "selenium.webdriver.support.wait": _BROWSER,
    "tests.support.browser": _BROWSER,
    "tests.support.programs": _SERVER,
    "resource": _LIMITS,
    "pty": _TERMINAL,
}
_FUNCTIONS = {
    "trio.run": "needs a call on sockets that Wine lacks",
    "os.openpty": _TERMINAL,
    "os.symlink": "needs symbolic links, which Wine does not make",
    "tests.support.permissions.mode": _MODES,
}
_FIXTURES = {"postgres": _SERVER, "clickhouse": _SERVER, "node_folder": "needs Node.js"}

# Patterns for the ids of the others, less `tests/`.
_TESTS = {
    "needs the agent frameworks, which are not installed": ["capture/test_frameworks.py::*"],
    "needs git, which is not installed": ["reports/test_commits.py::*"],
    _TERMINAL: ["cli/test_first_table.py::*", "cli/test_kept.py::test_a_terminal_of_another_width_*"],
    _MODES: ["sources/test_sqlite.py::test_a_read_only_folder*"],
    _LIMITS: [
        "ledger/test_backup_and_collect.py::test_a_write_that_fails_leaves_*",
        "ledger/test_failures.py::test_a_disk_that_fills_up_in_mid_run",
    ],
    "needs fork or POSIX signals": [
        "capture/test_concurrency.py::test_gunicorn_*",
        "capture/test_durability.py::test_forked_children_*",
        "capture/test_run.py::test_a_signal_reaches_the_agent_*",
        "capture/test_run.py::test_something_left_running_*",
        "cli/test_frame.py::test_ctrl_c_ends_quietly",
        "fuzz/test_fuzz.py::test_a_few_damaged_inputs_do_no_harm*",
        "cli/test_habits.py::test_a_closed_stderr_costs_no_report",
        "proxy/test_serving.py::test_sigterm_lets_a_stream_finish",
        "proxy/test_serving.py::test_a_second_signal_cuts_it_*",
        "proxy/test_serving.py::test_proxies_that_share_a_database_*",
        "proxy/test_serving.py::test_it_runs_a_budgets_notify_command",
        "web/test_server.py::test_it_stops_quietly_*",
    ],
    "runs shell scripts or POSIX programs": [
        "cli/test_frame.py::test_bash_completes*",
        "cli/test_setup.py::*cron*",
        "cli/test_setup.py::test_it_shows_then_applies_*",
        "cli/test_setup.py::test_undo_keeps_what_came_since",
        "cli/test_setup.py::test_what_the_user_has_set_up_stays",
        "cli/test_setup.py::test_a_step_that_fails_*",
        "cli/test_setup.py::test_systemd",
        "cli/test_setup.py::test_launchd",
        "test_manual.py::test_every_command_runs*",
    ],
    "sets the system's time zone with TZ, which takes no such name on Windows": [
        "cli/test_kept.py::test_a_new_zone_file_is_noticed",
        "sources/test_junie.py::test_without_an_index_the_name_gives_the_local_time",
    ],
    "cannot happen on Windows": [
        "capture/test_durability.py::test_a_deleted_file_is_made_again",
        "cli/test_habits.py::test_the_library_takes_paths_*",  # A full path without a drive.
        "cli/test_habits.py::test_a_deleted_current_folder_is_named",
        "ledger/test_backup_and_collect.py::test_a_ledger_whose_path_starts_with_two_slashes_*",
        "sources/test_discovery.py::test_a_path_that_is_not_unicode",
    ],
    "needs a file's time of change, which Python does not give on Windows": [
        "ledger/test_ingest.py::test_a_rewrite_of_equal_size_and_time_is_noticed",
    ],
    "Windows cannot remove an open file, so a killed backup leaves its draft": [
        "ledger/test_backup_and_collect.py::test_a_backup_that_is_killed_*",
    ],
}


def _skipping(reason):
    # Unlike that of `pytest.skip`, this exception is caught where pytest makes links of its own.
    return Mock(side_effect=SkipTest(reason))


class _StandIn(ModuleType):
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return _skipping(_MODULES[self.__name__])


# Now, because the folders' conftest.py files are imported before any hook is called.
sys.modules.update({name: _StandIn(name) for name in _MODULES})
for function, reason in _FUNCTIONS.items():
    pytest.MonkeyPatch().setattr(function, _skipping(reason), raising=False)
# Wine refuses these options, which Anthropic's SDK sets wherever Python has them.
for option in ("TCP_KEEPIDLE", "TCP_KEEPINTVL", "TCP_KEEPCNT"):
    vars(socket).pop(option, None)


def pytest_collection_modifyitems(items):
    for reason, patterns in _TESTS.items():
        for item in items:
            if any(fnmatchcase(item.nodeid, f"tests/{pattern}") for pattern in patterns):
                item.add_marker(pytest.mark.skip(reason))


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef):
    if reason := _FIXTURES.get(fixturedef.argname):
        fixturedef.func = _skipping(reason)
