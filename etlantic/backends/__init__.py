"""Engines. Only a folder here imports its engine, and it loads through an entry point."""
