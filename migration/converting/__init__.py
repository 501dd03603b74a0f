"""Write a script's pipelines as typed ETLantic source."""

from migration.converting.converter import Conversion, convert

__all__ = ["Conversion", "convert"]
