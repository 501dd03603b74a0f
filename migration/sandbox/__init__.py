"""Run a user's script so that it can change no real table or file."""

from migration.sandbox.patching import Refusal
from migration.sandbox.sandbox import Sandbox

__all__ = ["Refusal", "Sandbox"]
