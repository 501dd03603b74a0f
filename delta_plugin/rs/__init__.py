"""The driver that commits through delta-rs, with no JVM."""
