"""The gate: whether a new version displaces the champion."""

from collections.abc import Callable
from functools import partial

from flows.problems.base import Comparison
from storage.records import ModelVersion, Verdict

LEAST_ROWS = 30


def judge(
    challenger: ModelVersion,
    champion: ModelVersion | None,
    compare: Callable[[ModelVersion], Comparison | str],
) -> Verdict:
    """`compare` scores both on the same validation rows, or says why it cannot."""
    verdict = partial(Verdict, name=challenger.name, number=challenger.number)
    if champion is None:
        return verdict(won=True, rule="first", reason="It is the job's first version.")
    verdict = partial(verdict, against=champion.number)
    if challenger.cutoff and champion.cutoff and challenger.cutoff < champion.cutoff:
        reason = f"Its data ends on {challenger.cutoff}, before the {champion.cutoff} of {champion}."
        return verdict(won=False, rule="earlier cutoff", reason=reason)

    found = compare(champion)
    if isinstance(found, Comparison) and found.rows < LEAST_ROWS:
        found = f"only {found.rows} validation rows are new to the champion, and {LEAST_ROWS} are needed"
    if isinstance(found, str):
        return verdict(won=True, rule="not compared", reason=f"It was not compared with {champion}: {found}.")

    sign = 1 if found.higher_is_better else -1
    lead = round(sign * (found.challenger - found.champion), 12)
    baseline = f"{found.baseline_name}'s {found.baseline:.4f}"
    if lead > 0:
        won, rule, why = True, "better", "better"
    elif lead < -found.tolerance:
        won, rule, why = False, "worse", f"worse by more than the tolerance of {found.tolerance:.4f}"
    elif sign * (found.challenger - found.baseline) >= 0:
        won, rule, why = (
            True,
            "within tolerance",
            f"within {found.tolerance:.4f}, and no worse than {baseline}",
        )
    else:
        won, rule, why = False, "below baseline", f"no better, and worse than {baseline}"
    return verdict(
        won=won,
        rule=rule,
        reason=f"Its {found.metric} on {found.rows:,} validation rows is {found.challenger:.4f}, "
        f"against {found.champion:.4f} for {champion}: {why}.",
        metric=found.metric,
        rows=found.rows,
        challenger=found.challenger,
        champion=found.champion,
        baseline=found.baseline,
        tolerance=found.tolerance,
    )
