"""Present a scan or a sign-off: on a terminal, as JUnit XML, or as one page."""
