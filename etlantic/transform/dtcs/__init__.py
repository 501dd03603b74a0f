"""Write and read DTCS transformation plans."""
