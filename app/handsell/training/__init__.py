"""Splits, fitting, tuning and evaluation."""
