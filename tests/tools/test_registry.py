import subprocess
import sys

from retinue.tools.registry import BUILT_IN


def test_every_schema_is_closed_and_described():
    for tool in BUILT_IN.values():
        schema = tool.spec.parameters
        assert schema["additionalProperties"] is False
        assert set(schema["required"]) <= set(schema["properties"])
        assert all(parameter["description"] for parameter in schema["properties"].values())


def test_importing_the_registry_loads_nothing_slow():
    code = "import sys, retinue.tools.registry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"asyncio", "difflib", "psutil", "subprocess"}.intersection(loaded) == set()
