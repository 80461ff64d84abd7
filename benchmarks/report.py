"""The table that every benchmark prints, and the command line that picks its jobs."""

import argparse
import platform
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import psutil
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.datasets import DATA
from nrl_graphdb.core.run import cores


@dataclass
class Report:
    """Jobs add rows. `stand_in` names a graph that replaces every other, to try the jobs; nothing is judged then."""

    stand_in: str | None = None
    rows: list[tuple[str, str, str, str, str, bool | None]] = field(default_factory=list)

    def graph(self, name: str) -> str:
        return self.stand_in or name

    def add(self, job: str, measure: str, ours: str, peer: str = "", target: str = "", met: bool | None = None) -> None:
        """One figure. Leave `target` and `met` out for one that is only reported."""
        self.rows.append((job, measure, target, ours, peer, None if met is None or self.stand_in else bool(met)))
        print(f"{job}: {measure}: {ours}" + (f" | {peer}" if peer else ""), file=sys.stderr, flush=True)

    def faster(self, job: str, ours: float, name: str, peer: float, times: float, measure: str = "time") -> None:
        """A target for the ratio of two durations. `times` is 0.5 for 'within twice the peer's time'."""
        target = f"{times:g} x faster" if times > 1 else "no slower" if times == 1 else f"within {1 / times:g} x"
        ratio = f"{peer / ours:.1f} x faster" if ours <= peer else f"{ours / peer:.1f} x slower"
        self.add(job, measure, f"{duration(ours)} ({ratio})", f"{name} {duration(peer)}", target, peer >= times * ours)

    def show(self) -> bool:
        """Print the table. True if no target was missed."""
        memory = psutil.virtual_memory().total / 2**30
        caption = f"{platform.system()} {platform.machine()}, {cores()} cores, {memory:.0f} GiB"
        table = Table("Job", "Measure", "Target", "nrl", "Peer", "Met", box=box.MARKDOWN, caption=caption)
        for *texts, met in self.rows:
            table.add_row(*texts, {True: "yes", False: "NO", None: ""}[met])
        Console(markup=False, highlight=False, width=None if sys.stdout.isatty() else 240).print(table)
        return all(row[-1] is not False for row in self.rows)


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.2f} s"


def main(description: str | None, jobs: Mapping[str, Callable[[Report], None]]) -> None:
    """Run the jobs named on the command line, or all. The exit status is 1 if a target was missed."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(jobs)}; all by default")
    parser.add_argument("--graph", help="try the jobs on this graph instead, such as airports-brazil")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.jobs if name not in jobs]:
        parser.error(f"there is no job {unknown[0]!r}; the jobs are {', '.join(jobs)}")
    if not (folder := DATA / (arguments.graph or "")).is_dir():
        parser.error(f"{folder} does not exist; set NRL_DATA to the folder of the public graphs")
    report = Report(arguments.graph)
    try:
        for name in arguments.jobs or jobs:
            jobs[name](report)
    finally:
        met = report.show()
    sys.exit(0 if met else 1)
