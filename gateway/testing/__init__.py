"""A simulated site for the demo and for users' tests: see docs/testing.md.

This file imports nothing, because pytest loads it in every run.
"""
