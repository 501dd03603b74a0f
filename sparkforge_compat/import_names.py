"""Serve SparkForge's import names without owning any of its files.

Importing this module, which a `.pth` file does at start-up, adds a finder that steps aside for a
real SparkForge until `install()` is called.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from importlib.machinery import ModuleSpec

PACKAGES = ("pipeline_builder", "pipeline_builder_base", "sql_pipeline_builder")


class _Finder:
    preferred = False

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: object = None
    ) -> "ModuleSpec | None":
        package = name.partition(".")[0]
        if name == "abstracts" and not any(self._others(name)):
            from sparkforge_compat.left_out import explain_absence

            raise ModuleNotFoundError(explain_absence(name), name=name)
        if package not in PACKAGES:
            return None
        if name == package:
            if not self.preferred and self._found_elsewhere(name):
                return None
        elif not _is_ours(sys.modules.get(package)):
            return None
        from sparkforge_compat.modules import spec_for

        return spec_for(name)

    def _found_elsewhere(self, name: str) -> bool:
        # A folder that an uninstall left behind gives a spec with no origin.
        return any(spec is not None and spec.origin is not None for spec in self._others(name))

    def _others(self, name: str) -> "Iterator[ModuleSpec | None]":
        others = (finder for finder in sys.meta_path if finder is not self)
        return (finder.find_spec(name, None) for finder in others if hasattr(finder, "find_spec"))


def _is_ours(module: object) -> bool:
    return getattr(getattr(module, "__spec__", None), "origin", None) == "sparkforge_compat"


def install() -> None:
    """Give SparkForge's import names to this package, even if SparkForge is installed too.

    Names already imported from SparkForge stay as they are, so call this first.
    """
    _FINDER.preferred = True
    sys.meta_path.remove(_FINDER)
    sys.meta_path.insert(0, _FINDER)
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in PACKAGES and not _is_ours(module):
            del sys.modules[name]


_FINDER = _Finder()
sys.meta_path.insert(0, _FINDER)
