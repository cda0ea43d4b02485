"""Reads the result files of other tools into Samples."""
