"""Handsell, a self-hosted recommendation service."""
