"""SparkForge's medallion API, translated onto the ETLantic engine.

Python imports this package at start-up to offer SparkForge's import names, so it loads nothing
until a name is used.
"""

from importlib import import_module

from sparkforge_compat.import_names import install

TYPE_CHECKING = False
if TYPE_CHECKING:
    from delta_plugin import embedded_session
    from sparkforge_compat.builder import PipelineBuilder
    from sparkforge_compat.defaults import set_defaults
    from sparkforge_compat.report import PipelineReport
    from sparkforge_compat.runner import PipelineRunner
    from sparkforge_compat.watching import watch
    from sparkforge_compat.writer.core import LogWriter

_HOMES = {
    "LogWriter": "sparkforge_compat.writer.core",
    "PipelineBuilder": "sparkforge_compat.builder",
    "PipelineReport": "sparkforge_compat.report",
    "PipelineRunner": "sparkforge_compat.runner",
    "embedded_session": "delta_plugin",
    "set_defaults": "sparkforge_compat.defaults",
    "watch": "sparkforge_compat.watching",
}

__all__ = [
    "LogWriter",
    "PipelineBuilder",
    "PipelineReport",
    "PipelineRunner",
    "embedded_session",
    "install",
    "set_defaults",
    "watch",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
