"""Decides, row by row, how far a graph's time has come in one lane of its input.

A lane is a sequence whose order is fixed: a file, or one partition of a topic. A row is judged by the rows of its
graph in its own lane, so the verdict depends neither on batch boundaries nor on how lanes interleave.
"""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Ints
from graphtide.core.compiled import inner, tight

NEVER = -(2**62)
LATE, FUTURE = NEVER + 1, NEVER + 2  # verdicts; an accepted row's verdict is its window
WITNESSES = 3  # rows in a row that it takes to believe a jump in time
FAR = 10 * 365 * 86_400_000_000  # a jump beyond ten years is a mistake, unless the stream follows it

# A stamp is a row's time, its window, and its mark: the first window that stays open once that time is believed.
TIME, WINDOW, MARK = 0, 1, 2
# A lane's memory is the latest stamp that is believed, followed by the stamps of its last rows.
BELIEVED = 0


class Ruling(NamedTuple):
    verdicts: Ints  # shorter than the input if its last rows are far ahead and still lack witnesses
    marks: Ints  # the lane's mark after each row
    steps: Ints  # the rows at which the verdict changes, with 0 and the end


def new_memory(lanes: int) -> Ints:
    return np.full((lanes, WITNESSES, 3), NEVER, np.int64)


def judge(stamps: Ints, memory: Ints, closed: int, latest: int) -> Ruling:
    """Rule on each row, and update the lane's `memory`. `latest` is the graph's latest believed time in any lane."""
    rows = len(stamps)
    verdicts, marks, steps = np.empty(rows, np.int64), np.empty(rows, np.int64), np.empty(rows + 1, np.int64)
    judged, step_count = _judge(stamps, memory, closed, latest, verdicts, marks, steps)
    return Ruling(verdicts[:judged], marks[:judged], steps[:step_count])


@tight
def _judge(
    stamps: Ints, memory: Ints, closed: int, latest: int, verdicts: Ints, marks: Ints, steps: Ints
) -> tuple[int, int]:
    row, witnessed, step_count, mark = 0, 0, 0, memory[BELIEVED, MARK]
    while row < len(stamps):
        far_rows = 0
        if latest != NEVER and row >= witnessed:
            horizon = max(latest, memory[WITNESSES - 1, TIME]) + FAR
            while far_rows < WITNESSES and row + far_rows < len(stamps) and stamps[row + far_rows, TIME] > horizon:
                far_rows += 1
        if far_rows == WITNESSES:
            witnessed = row + WITNESSES
        elif far_rows and row + far_rows == len(stamps):
            break
        if 0 < far_rows < WITNESSES:
            verdicts[row] = FUTURE
        elif stamps[row, WINDOW] < max(closed, memory[BELIEVED, MARK]):
            verdicts[row] = LATE
        else:
            verdicts[row] = stamps[row, WINDOW]
            _believe(stamps, row, memory)
            latest = max(latest, memory[BELIEVED, TIME])
        if row + 1 >= witnessed:  # a row that needed witnesses takes effect with the last of them
            mark = memory[BELIEVED, MARK]
        marks[row] = mark
        if row == 0 or verdicts[row] != verdicts[row - 1]:
            steps[step_count] = row
            step_count += 1
        row += 1
    steps[step_count] = row
    return row, step_count + 1


@inner
def _believe(stamps: Ints, row: int, memory: Ints) -> None:
    """Believe a row that follows on. For one that skips windows, believe only the earliest of the last few rows."""
    earliest = -1
    if stamps[row, MARK] > memory[BELIEVED, WINDOW] + 1:
        time = stamps[row, TIME]
        for past in range(1, WITNESSES):
            if memory[past, TIME] < time:
                earliest, time = past, memory[past, TIME]
    if earliest < 0 and stamps[row, TIME] > memory[BELIEVED, TIME]:
        for field in range(3):
            memory[BELIEVED, field] = stamps[row, field]
    elif earliest > 0 and memory[earliest, TIME] > memory[BELIEVED, TIME]:
        for field in range(3):
            memory[BELIEVED, field] = memory[earliest, field]
    for field in range(3):
        for past in range(1, WITNESSES - 1):
            memory[past, field] = memory[past + 1, field]
        memory[WITNESSES - 1, field] = stamps[row, field]
