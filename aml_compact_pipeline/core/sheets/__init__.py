"""Delimited text and Parquet as people save them, read cell by cell."""
