"""A watermark that moves by a vote of the rows, so that no minority of them can carry time away.

Each possible move has a CUSUM: rows that ask for it add to its score, the others take from it, and the move is made
when the score reaches a quorum. The watermark thus follows the 43rd percentile of the rows' times. It depends on their
order alone, and not on how they are cut into batches.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphtide.core.arrays import Ints
from graphtide.core.compiled import inline_kernel, no_alloc_kernel

NEVER = -(2**62)
LATE, HELD = NEVER + 1, NEVER + 2  # verdicts; the verdict on any other row is its window

# A stamp is a row's time, its window, and its mark: the first window that stays open if that time is right.
# A row whose mark is NEVER has no vote.
TIME, WINDOW, MARK = 0, 1, 2

# The moves. FLUSH moves nothing, but too many rows are held to wait for a move.
STAY, STEP, JUMP, REWIND, FLUSH = range(5)

LIGHT, HEAVY = 3, 4  # a vote for the earlier time outweighs one for the later, so one of two producers cannot win
STEP_SHARE, STEP_ROWS = 8, 4  # the quorum to step to the next window: an eighth of a window's rows, and at least 4
JUMP_SHARE, JUMP_ROWS = 2, 16  # to jump further, or back: half of them, and at least 16
LARGEST_QUORUM = 50_000  # bounds the rows that wait for a vote
HELD_LIMIT = 4 * LARGEST_QUORUM  # lets a majority of two thirds reach that quorum first
ORDERED_WINDOWS = 3  # JUMP_ROWS in order over this many windows are a stream that has thinned out
LATE_WINDOWS = 30  # rows this far behind are a slow producer's, and vote; older ones are a backfill's
AHEAD_WINDOWS = 1000  # rows this far ahead wait in their windows; further ones are held until the vote is over
GAP_WINDOWS = 1000  # a jump is final after this many windows, or as many as it skipped
START_WINDOWS = 5  # and so is the time at which a stream began

# Part of the stored format.
STATE = np.dtype(
    [
        (name, "<i8")
        for name in (
            "mark",  # rows of earlier windows are late
            "passed",  # earlier windows may close; lags `mark` after a jump, until the next move confirms it
            "latest",  # the latest time that asked for no jump
            "top",  # and its window
            "usual",  # votes between the last two moves
            "votes",  # since the last move
            "current",  # those of them that asked for no move
            "step_score",
            "jump_score",
            "jump_mark",  # the lowest that the score's rows asked for
            "rewind_score",
            "rewind_mark",
            "last_time",  # of the last vote
            "last_mark",
            "trailing",  # the last votes, as far as they all asked for a jump
            "ordered",  # those of them that came in order since the last move
            "ordered_windows",
            "gap_start",  # the windows that a jump skipped, to which time may yet go back
            "gap_end",
            "gap_moves",  # left until it is final
            "held",
        )
    ],
    align=True,
)
Watermarks = NDArray[np.void]


def new_watermarks(count: int) -> Watermarks:
    states = np.zeros(count, STATE)
    for name in ("mark", "passed", "latest", "top", "last_mark", "gap_start", "gap_end"):
        states[name] = NEVER
    return states


@no_alloc_kernel
def vote(stamps: Ints, row: int, states: Watermarks, which: int, verdicts: Ints) -> tuple[int, int, int, int, bool]:
    """Judge rows from `row` on, up to one that makes a move.

    Returns the next row, the move, the mark before it, the runs of equal verdicts, and whether any row voted.
    """
    state, first, runs, move = states[which], row, 0, STAY
    before, voted = state["mark"], False
    while row < len(stamps) and move == STAY:
        window, mark = stamps[row, WINDOW], stamps[row, MARK]
        if state["mark"] == NEVER and mark != NEVER:
            before = state["mark"] = state["gap_end"] = mark
            state["gap_moves"] = START_WINDOWS
        behind = window < state["mark"]
        verdict = LATE if behind else window
        if mark != NEVER:
            near_gap = behind and state["gap_start"] - LATE_WINDOWS <= window < state["gap_end"]
            in_gap = near_gap and window >= state["gap_start"]
            if near_gap or mark > state["mark"] + AHEAD_WINDOWS:
                verdict = HELD
                state["held"] += 1
            if in_gap or window >= state["mark"] - LATE_WINDOWS:
                previous, voted = state["last_mark"], True
                _count(state, stamps[row, TIME], window, mark, in_gap)
                move = _decide(state, window, previous)
            if move == STAY and state["held"] >= HELD_LIMIT:
                move = FLUSH
        runs += row == first or verdict != verdicts[row - 1]
        verdicts[row] = verdict
        row += 1
    return row, move, before, runs, voted


@inline_kernel
def _count(state: Any, time: int, window: int, mark: int, in_gap: bool) -> None:
    state["votes"] += 1
    if mark > state["mark"] + 1:
        state["jump_mark"] = min(state["jump_mark"], mark) if state["jump_score"] else mark
        state["jump_score"] += LIGHT
        state["trailing"] += 1
        if state["ordered"] and mark >= state["last_mark"]:
            state["ordered"] += 1
            state["ordered_windows"] += mark > state["last_mark"]
        else:
            state["ordered"] = state["ordered_windows"] = 1
    else:
        state["jump_score"] = max(state["jump_score"] - HEAVY, 0)
        state["trailing"] = state["ordered"] = 0
        state["latest"], state["top"] = max(state["latest"], time), max(state["top"], window)
        if mark > state["mark"]:
            state["step_score"] += LIGHT
        else:
            state["step_score"] = max(state["step_score"] - HEAVY, 0)
            state["current"] += 1
    if in_gap:
        state["rewind_mark"] = min(state["rewind_mark"], mark) if state["rewind_score"] else mark
        state["rewind_score"] += HEAVY
    else:
        state["rewind_score"] = max(state["rewind_score"] - LIGHT, 0)
    state["last_time"], state["last_mark"] = time, mark


@inline_kernel
def _decide(state: Any, window: int, previous: int) -> int:
    """Make the move that has reached its quorum, if any. `previous` is the mark of the last vote but one."""
    rows = max(state["usual"], state["current"])
    step_quorum = min(max(rows // STEP_SHARE, STEP_ROWS), LARGEST_QUORUM)
    jump_quorum = min(max(rows // JUMP_SHARE, JUMP_ROWS), LARGEST_QUORUM)
    thinned = state["ordered"] >= JUMP_ROWS and state["ordered_windows"] >= ORDERED_WINDOWS
    if state["rewind_score"] >= HEAVY * jump_quorum:
        move = REWIND
        state["mark"] = max(state["rewind_mark"], state["gap_start"])
        state["passed"] = min(state["passed"], state["mark"])
        state["latest"], state["top"] = state["last_time"], window
        state["gap_moves"] = state["jump_score"] = 0
    elif state["jump_score"] >= LIGHT * jump_quorum or thinned:
        asked = previous if state["ordered"] >= JUMP_ROWS else state["jump_mark"]
        move, target = JUMP, max(asked, state["mark"] + 1)
        state["passed"] = min(max(state["mark"], state["top"] + 1), target)
        if state["gap_start"] == NEVER:
            state["gap_start"] = state["gap_end"] = state["passed"]
        if target - state["passed"] >= state["gap_end"] - state["gap_start"]:
            state["gap_end"], state["gap_moves"] = target, min(target - state["passed"], GAP_WINDOWS) + 1
        state["mark"], state["jump_score"] = target, 0
    elif state["step_score"] >= LIGHT * step_quorum:
        move = STEP
        state["mark"] = state["passed"] = state["mark"] + 1
    else:
        return STAY
    state["gap_moves"] -= 1
    if state["gap_moves"] <= 0:
        state["gap_start"] = state["gap_end"] = NEVER
        state["gap_moves"] = state["rewind_score"] = 0
    if move != REWIND:
        state["usual"] = state["votes"]
    state["votes"] = state["current"] = state["step_score"] = state["ordered"] = 0
    return move
