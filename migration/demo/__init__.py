"""The script that `sparkforge demo` runs."""
