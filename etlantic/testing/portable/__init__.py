"""What a portable compiler must give, and the reference that says so."""

from etlantic.testing.portable.checks import PortableChecks
from etlantic.testing.portable.comparing import Table, assert_same_rows, run_portable
from etlantic.testing.portable.interpreter import interpret

__all__ = ["PortableChecks", "Table", "assert_same_rows", "interpret", "run_portable"]
