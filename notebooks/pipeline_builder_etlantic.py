# Databricks notebook source
# MAGIC %md
# MAGIC # SparkForge's names, on ETLantic
# MAGIC
# MAGIC Put this where your notebooks `%run` SparkForge's pasted library, under the same name.
# MAGIC It defines `PipelineBuilder`, `LogWriter`, `F` and the rest, and rebinds no name of yours.
# MAGIC The cluster or serverless environment needs the `sparkforge-etlantic` wheel.

# COMMAND ----------

import sparkforge_compat.notebook

sparkforge_compat.notebook.define(globals())

# COMMAND ----------

# Keywords for every PipelineBuilder of the notebooks that %run this one, such as:
# sparkforge_compat.set_defaults(on_invalid="quarantine", staging_schema="scratch")
