"""Finding whether a person has allowed a run more than the settings do.

Anyone who sends such a run a message can make use of that.
"""

from retinue.core.permissions.policy import Decision
from retinue.core.runs.events import ApprovalDecided
from retinue.core.runs.run import Run
from retinue.services.admission.authority import Authority
from retinue.services.context.app import AppContext


def has_approved_rule(app: AppContext, run: Run) -> bool:
    """Return whether a rule was approved for the run's conversation, and so for any continuation."""
    facts = (event.fact for event in app.reader.conversation(run.conversation))
    verdicts = (fact.verdict for fact in facts if isinstance(fact, ApprovalDecided))
    return any(verdict.approved and verdict.scope != "once" for verdict in verdicts)


def is_tree_elevated(app: AppContext, run: Run) -> bool:
    """Return whether a run of the tree may do what a new run without `--allow` would have to ask for."""
    root = app.reader.stored_run(run.root)
    return _is_lifted(app, root) or _has_rule_below(app, root)


def _is_lifted(app: AppContext, root: Run) -> bool:
    spec = app.reader.spec(root.id)
    stored, default = spec.policy, Authority(app, spec.definition).policy(())
    allowed = (name for name, decision in stored.decisions.items() if decision is Decision.ALLOW)
    is_lifted = any(default.decisions[name] is not Decision.ALLOW for name in allowed)
    return is_lifted or not set(stored.allow).issubset(default.allow)


def _has_rule_below(app: AppContext, run: Run) -> bool:
    unended = (child for child in app.reader.children(run.id) if not child.state.ended)
    return has_approved_rule(app, run) or any(_has_rule_below(app, child) for child in unended)
