"""A shim for tools that expect this file; the metadata is in pyproject.toml."""

from setuptools import setup

setup()
