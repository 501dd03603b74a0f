"""Tables and queries in a SQL database, as the input of a Spark pipeline."""
