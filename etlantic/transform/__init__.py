"""Engine-neutral column expressions."""
