"""Run folders and CSV files, in and out."""
