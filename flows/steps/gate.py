"""The gate: whether a new version displaces the champion."""

from functools import partial

from flows.problems.task import Comparison, Gate, Outcome
from storage.records import ModelVersion, Verdict

LEAST_ROWS = 30


def judge(
    challenger: ModelVersion, champion: ModelVersion | None, outcome: Outcome, gate: Gate, held: bool
) -> Verdict:
    """`held` says that a rollback is holding the champion in place."""
    verdict = partial(Verdict, name=challenger.name, number=challenger.number)
    if champion is None:
        return verdict(won=True, rule="first", reason="It is the job's first version.")
    verdict = partial(verdict, against=champion.number)
    if challenger.cutoff and champion.cutoff and challenger.cutoff < champion.cutoff:
        reason = f"Its data ends on {challenger.cutoff}, before the {champion.cutoff} of {champion}."
        return verdict(won=False, rule="earlier cutoff", reason=reason)

    found = outcome.compare(champion)
    if isinstance(found, Comparison) and found.rows < LEAST_ROWS:
        found = f"only {found.rows} validation rows are new to the champion, and {LEAST_ROWS} are needed"
    if isinstance(found, str):
        won, rule, reason = True, "not compared", f"It was not compared with {champion}: {found}."
    else:
        won, rule, why = _weigh(found)
        reason = (
            f"Its {found.metric} on {found.rows:,} validation rows is {found.challenger:.4f}, "
            f"against {found.champion:.4f} for {champion}: {why}."
        )
        figures = ("metric", "rows", "challenger", "champion", "baseline", "tolerance")
        verdict = partial(verdict, **{name: getattr(found, name) for name in figures})
    if won and (veto := _veto(challenger, champion, outcome, gate, held)):
        return verdict(won=False, rule=veto[0], reason=f"{reason} {veto[1]}")
    return verdict(won=won, rule=rule, reason=reason)


def _weigh(found: Comparison) -> tuple[bool, str, str]:
    sign = 1 if found.higher_is_better else -1
    lead = round(sign * (found.challenger - found.champion), 12)
    baseline = f"{found.baseline_name}'s {found.baseline:.4f}"
    if lead > 0:
        return True, "better", "better"
    if lead < -found.tolerance:
        return False, "worse", f"worse by more than the tolerance of {found.tolerance:.4f}"
    if sign * (found.challenger - found.baseline) >= 0:
        return True, "within tolerance", f"within {found.tolerance:.4f}, and no worse than {baseline}"
    return False, "below baseline", f"no better, and worse than {baseline}"


def _veto(
    challenger: ModelVersion, champion: ModelVersion, outcome: Outcome, gate: Gate, held: bool
) -> tuple[str, str] | None:
    """The rule and reason that keep back a version which would have won."""
    added = champion.details.get("added", {})
    if lost := [name for name in added if name not in challenger.details["classes"]]:
        return "lacks added classes", (
            f"But it lacks {lost[0]!r}, which was added to {champion}: "
            f"`vigil extend {challenger} {added[lost[0]]}`."
        )
    for name, least in gate.min_recall.items():
        if (recall := outcome.recalls.get(name)) is None:
            return (
                "low recall",
                f"But no validation row shows its recall of {name!r}, which must reach {least}.",
            )
        if recall < least:
            return "low recall", f"But its recall of {name!r} is {recall:.4f}, and must reach {least}."
    if gate.manual:
        return "by hand only", f"But this job is promoted by hand: `vigil promote {challenger}`."
    if held:
        return (
            "rollback holds",
            f"But a rollback holds through one night: `vigil promote {challenger}` ends it.",
        )
    return None
