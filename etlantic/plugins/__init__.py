"""Plugins load through entry points, only when a profile names them, and only once trusted."""

from etlantic.plugins.discovery import plugin_names
from etlantic.plugins.trust import (
    ANY_INSTALLED,
    OUR_DISTRIBUTION,
    Allowlist,
    PluginTrust,
    load_plugin,
)

__all__ = [
    "ANY_INSTALLED",
    "OUR_DISTRIBUTION",
    "Allowlist",
    "PluginTrust",
    "load_plugin",
    "plugin_names",
]
