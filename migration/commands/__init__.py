"""The subcommands of `sparkforge`."""
