"""The node cases known to fail, one file for each family of operators.

Each file has the tables EVERYWHERE, CPU and WEBGPU, from a name or a glob pattern without `node/` to the reason.
"""

from tests.node.expected_failures import mathematics, quantised, values, vision


def on(provider: str) -> dict[str, str]:
    families = (mathematics, quantised, values, vision)
    tables = (getattr(family, table) for family in families for table in ("EVERYWHERE", provider.upper()))
    return {f"node/{pattern}": reason for table in tables for pattern, reason in table.items()}
