"""List the pipelines in a folder of scripts and notebooks. Nothing is executed."""

from migration.scanning.inventory import scan
from migration.scanning.model import Inventory

__all__ = ["Inventory", "scan"]
