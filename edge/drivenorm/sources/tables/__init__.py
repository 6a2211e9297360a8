"""Decoded tables, CSV and Parquet, as people and their tools save them."""
