"""The tools that another program is offered through its run's callback."""

from retinue.core.agents import Mandate
from retinue.core.effects import Capability
from retinue.core.policy import Decision
from retinue.core.transcript import ToolSpec
from retinue.tools.artifacts import read_artifact
from retinue.tools.asking import ASKING
from retinue.tools.registry import BUILT_IN

GENERATING = ("generate", "trace")


def offered_tools(mandate: Mandate) -> list[ToolSpec]:
    may_ask = mandate.delegates and mandate.policy.decisions[Capability.DELEGATE] is not Decision.DENY
    wanted = [*(ASKING.values() if may_ask else ()), *mandate.tools]
    # These alone are not worth starting a server for.
    return [*wanted, *(BUILT_IN[name].spec for name in GENERATING), read_artifact.spec] if wanted else []
