"""The embedded default: Sail computes and delta-rs commits."""

import warnings

# PySpark repeats this at each import and each UDF. It concerns its pandas API, which we do not use.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
