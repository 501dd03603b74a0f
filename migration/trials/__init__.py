"""Run a script in a sandbox under one library, and write down what its pipelines do."""
