"""MRR against wall time, for rulellm and for AnyBURL 23-1 with PyClause's ranker.

``python eval/versus_anyburl.py FOLDER --peer PYTHON``, where PYTHON has PyClause installed and
Java is on the path. Every run is a fresh process on the same threads, from files to a ranked test
set, and both sides' ranks are scored by the same rules.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from rulellm.evaluate.link import read_splits
from rulellm.metrics import realistic_rank

_PEER = """
import sys
from c_clause import Loader, RankingHandler
from clause import Learner, Options
folder, out, seconds, threads = sys.argv[1:]
options = Options()
options.set("learner.mode", "anyburl")
options.set("learner.anyburl.time", int(seconds))
options.set("learner.anyburl.raw.WORKER_THREADS", int(threads))
options.set("ranking_handler.num_threads", int(threads))
Learner(options.get("learner")).learn_rules(f"{folder}/train.tsv", f"{out}/rules")
loader = Loader(options.get("loader"))
loader.load_data(f"{folder}/train.tsv", f"{folder}/valid.tsv", f"{folder}/test.tsv")
loader.load_rules(f"{out}/rules")
ranker = RankingHandler(options.get("ranking_handler"))
ranker.calculate_ranking(loader)
ranker.write_ranking(f"{out}/ranking", loader)
"""


def timed(command: list[str]) -> tuple[str, float, float]:
    """A command's output, its wall seconds, and its largest process's peak memory in GB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    output = process.stdout.read() if process.stdout else ""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command[0]} failed:\n{output[-2000:]}")
    return (
        output,
        time.perf_counter() - start,
        usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6),
    )


def peer_mrr(ranking: Path, folder: Path) -> float:
    """Score a ranking file: a fact, then its heads and its tails, each with a score.

    PyClause lists tied candidates by frequency; that order is kept, which favours the peer.
    """
    splits = read_splits(folder)
    true = defaultdict(set)
    for head, relation, tail in (row for table in splits.values() for row in table.iter_rows()):
        true[0, relation, tail].add(head)
        true[2, relation, head].add(tail)
    count = len({name for names in true.values() for name in names})
    lines, total = ranking.read_text().splitlines(), 0.0
    for fact, *sides in zip(lines[::3], lines[1::3], lines[2::3], strict=True):
        names = fact.split()
        for end, side in zip((0, 2), sides, strict=True):
            known = true[end, names[1], names[2 - end]]
            places = {name: -place for place, name in enumerate(side.split()[1::2])}
            rivals = np.array([place for name, place in places.items() if name not in known])
            total += 1 / realistic_rank(places.get(names[end]), rivals, count - len(known) + 1)
    return total / (2 * splits["test"].height)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", help="a Python with PyClause; without it, only rulellm runs")
    parser.add_argument("--threads", default="2")
    parser.add_argument("--seconds", nargs="*", default=["2", "8"], help="rulellm's budgets")
    parser.add_argument("--peer-seconds", nargs="*", default=["10", "100"])
    parser.add_argument("--plot", type=Path, default=Path("mrr-against-time.png"))
    args = parser.parse_args()
    curves = defaultdict(list)

    def record(name: str, budget: str | None, mrr: float, seconds: float, memory: float) -> None:
        curves[name].append((seconds, mrr))
        print(
            f"{name}, budget {budget}: MRR {mrr:.3f} in {seconds:.1f} s, {memory:.2f} GB",
            flush=True,
        )

    for budget in [*args.seconds, None]:
        command = [sys.executable, "-m", "rulellm", "eval", "link", str(args.folder), "--json"]
        output, *cost = timed(
            [*command, "--threads", args.threads, *(["--seconds", budget] if budget else [])]
        )
        record("rulellm", budget, json.loads(output)["mrr"], *cost)
    for budget in args.peer_seconds if args.peer else ():
        with tempfile.TemporaryDirectory() as out:
            _, *cost = timed([args.peer, "-c", _PEER, str(args.folder), out, budget, args.threads])
            record("AnyBURL + PyClause", budget, peer_mrr(Path(out, "ranking"), args.folder), *cost)

    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        axes.plot(*zip(*points, strict=True), "o-", label=name)
    axes.set(xlim=0, xlabel="wall seconds, from files to a ranked test set", ylabel="filtered MRR")
    axes.set_title(f"{args.folder.name}, {args.threads} threads")
    axes.legend()
    figure.savefig(args.plot, dpi=110)


if __name__ == "__main__":
    main()
