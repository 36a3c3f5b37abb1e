"""How many of the lines that are labelled as the cause of a CI failure reach the fixer.

python -m benchmarks.critical_lines [--half tuning|held-out] [--verbose] FOLDER...

A folder is a checkout of eyuansu62/LogDx, or of labri-progress/cidiff. Nothing is fetched.
"""

import argparse
import json
import re
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from mendloop_core.secrets import Secrets
from mendloop_worker.kinds.builds.results.logs import LogReader

HALVES = ("tuning", "held-out")
# The tests read these two, so they cannot be held out.
_IN_THE_TESTS = ("prettier-jest-snapshot-babel-v2-001", "commonslang_2089")
_COMPARED_CHARACTERS = 300
_LINE_END = re.compile(r"\r\n|\r|\n")


@dataclass(frozen=True)
class Case:
    source: str
    log: Path
    spans: list[tuple[int, int]]
    """The first and last line of each run of critical lines."""
    signals: list[list[str]]
    """LogDx also words each critical fact, in several ways of which any will do."""

    @property
    def name(self):
        return self.log.parent.name

    @property
    def half(self):
        """By a hash of the name up to its number, so that a project's logs stay together."""
        family = re.sub(r"[-_]\d+$", "", self.name)
        return HALVES[0 if self.name in _IN_THE_TESTS else sha256(family.encode()).digest()[0] % 2]


@dataclass(frozen=True)
class Score:
    case: Case
    lines: dict[int, str]
    lost_lines: list[int]
    lost_signals: list[str]
    size: int


def logdx_cases(folder):
    for log in sorted(folder.rglob("raw.log")):
        labels = json.loads(log.with_name("ground_truth.json").read_text())
        critical = [s for s in labels["required_signals"] if s["importance"] == "critical"]
        spans = [tuple(span) for signal in critical for span in signal["evidence_lines"]]
        signals = [[s.get("value") or s["file"], *s.get("aliases", ())] for s in critical]
        yield Case("LogDx", log, spans, signals)


def cidiff_cases(folder):
    for labels in sorted(folder.rglob("breakages/*/groundtruth")):
        found = re.findall(r"^E (\d+)(?:-(\d+))?", labels.read_text(), re.M)
        spans = [(int(first), int(last or first)) for first, last in found]
        yield Case("cidiff", labels.with_name("fail.log"), spans, [])


def score(case):
    data, reader = case.log.read_bytes(), LogReader([], Secrets())
    for start in range(0, len(data), 1 << 16):
        reader(data[start : start + (1 << 16)])
    shown, raw = reader.finish(1).excerpt, _LINE_END.split(data.decode(errors="replace"))
    numbers = {n for first, last in case.spans for n in range(first, min(last, len(raw)) + 1)}
    cleaned = {n: reader.clean(raw[n - 1]).strip() for n in sorted(numbers)}
    lines = {n: line[:_COMPARED_CHARACTERS].strip() for n, line in cleaned.items() if line}
    return Score(
        case,
        lines,
        [n for n, line in lines.items() if line not in shown],
        [words[0] for words in case.signals if not any(each in shown for each in words)],
        len(shown.encode()),
    )


def share(lost, total):
    return f"{total - lost} of {total} ({1 - lost / total:.1%})"


def report(name, scores):
    scores = [each for each in scores if each.lines]
    if not scores:
        return
    lines = share(sum(len(s.lost_lines) for s in scores), sum(len(s.lines) for s in scores))
    mean = 1 - sum(len(s.lost_lines) / len(s.lines) for s in scores) / len(scores)
    said = [f"{len(scores)} logs", f"lines {lines}", f"mean of the logs {mean:.1%}"]
    if total := sum(len(s.case.signals) for s in scores):
        said.append(f"signals {share(sum(len(s.lost_signals) for s in scores), total)}")
    print(f"{name}: {', '.join(said)}, largest excerpt {max(s.size for s in scores):,} bytes")


def list_losses(found):
    if found.lost_lines or found.lost_signals:
        print(f"{found.case.log}: {len(found.lost_lines)} of {len(found.lines)} lines lost")
    for number in found.lost_lines[:10]:
        print(f"  {number}: {found.lines[number][:160]}")
    for signal in found.lost_signals:
        print(f"  signal: {signal[:160]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--half", choices=HALVES, help="default: both")
    parser.add_argument("--verbose", action="store_true", help="print what is lost")
    options = parser.parse_args()
    cases = [c for f in options.folders for read in (logdx_cases, cidiff_cases) for c in read(f)]
    if not cases:
        parser.error("no labelled logs of LogDx or cidiff are in these folders")
    for half in [options.half] if options.half else HALVES:
        scores = [score(case) for case in cases if case.half == half]
        for each in scores if options.verbose else ():
            list_losses(each)
        for source in dict.fromkeys(case.source for case in cases):
            report(f"{half}, {source}", [each for each in scores if each.case.source == source])
        report(f"{half}, all", scores)


if __name__ == "__main__":
    main()
