"""The commands of tests/services."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from .fetch import TOOLS, ServiceError, conda_packages
from .instance import Instance
from .servers import RECIPES

ROOT = Path(__file__).resolve().parents[2]
# Tells the tests, and the commands that they run, which instance is theirs.
FOLDER_VARIABLE = "STALLWATCH_SERVICES"
# The tests mostly wait, so more of them run at once than there are cores.
TEST_THREADS = 6
# The store is private to the library, so its tests on PostgreSQL are there too.
STORE_TESTS = ["cargo", "test", "--lib", "--", "--ignored", "store::"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/services",
        description="Runs the real servers that the server tests need.",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    test = commands.add_parser("test", help="start the servers, run the tests, stop the servers")
    test.add_argument("filter", nargs="*", help="run only the tests whose names contain this")
    for command, purpose in {
        "up": "start servers for `cargo test --test servers` or work by hand; print the addresses",
        "kill": "kill servers, but keep their ports and data for the next `up`",
        "down": "stop servers, and delete their data",
    }.items():
        names = commands.add_parser(command, help=purpose)
        names.add_argument("names", nargs="*", help=f"of {', '.join(RECIPES)}; all by default")
    tool = commands.add_parser("tool", help="fetch a program, and print its path")
    tool.add_argument("name", choices=TOOLS)
    arguments = parser.parse_args()
    for name in getattr(arguments, "names", []):
        if name not in RECIPES:
            parser.error(f"no server is named {name}: choose from {', '.join(RECIPES)}")
    return arguments


def run_tests(filters: list[str]) -> int:
    """Uses servers of its own, and leaves alone those that `up` started."""
    cargo = ["cargo", "test", "--test", "servers"]
    if built := subprocess.call([*cargo, "--no-run"], cwd=ROOT):
        return built
    with tempfile.TemporaryDirectory(prefix="stallwatch-services-") as folder:
        # Under root, PostgreSQL runs as another user.
        Path(folder).chmod(0o711)
        variables = os.environ | {FOLDER_VARIABLE: folder}
        try:
            # With a filter, a test starts a server when it first asks for its address.
            if not filters:
                Instance(Path(folder)).start(list(RECIPES))
            if not filters or "store" in filters:
                Instance(Path(folder)).start(["postgres"])
                if failed := subprocess.call(STORE_TESTS, cwd=ROOT, env=variables):
                    return failed
            return subprocess.call(
                [*cargo, "--", f"--test-threads={TEST_THREADS}", *filters],
                cwd=ROOT,
                env=variables,
            )
        finally:
            # A test that was cut short may have left a broker of its own, in a folder below.
            for record in Path(folder).glob("**/process"):
                Instance(record.parents[1]).kill([record.parent.name])


def main() -> int:
    arguments = parse_arguments()
    # Unwinds, so that the servers are stopped.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    instance = Instance(Path(os.environ.get(FOLDER_VARIABLE) or ROOT / "target" / "services"))
    try:
        if arguments.command == "test":
            return run_tests(arguments.filter)
        if arguments.command == "tool":
            prefix = conda_packages(arguments.name, *TOOLS[arguments.name])
            print(prefix / "bin" / arguments.name)
            return 0
        names = arguments.names or list(RECIPES)
        if arguments.command == "up":
            instance.start(names)
            for name, address in instance.addresses().items():
                print(f"{name:20} {address}")
        elif arguments.command == "kill":
            instance.kill(names)
        else:
            instance.remove(names)
    except (ServiceError, OSError) as error:
        print(f"tests/services: {error}", file=sys.stderr)
        return 1
    return 0
