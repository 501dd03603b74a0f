"""Compare what two libraries make of a script, and give a verdict."""
