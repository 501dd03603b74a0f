"""Whose results a run may reuse."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class SecurityScope:
    """Nothing that is kept under one scope is used under another."""

    security_domain: str = "default"
    tenant: str = "default"
    environment: str = "default"

    def __str__(self) -> str:
        return (
            f"security domain '{self.security_domain}', tenant '{self.tenant}', "
            f"environment '{self.environment}'"
        )
