"""Finds the packages, which have three roots. All else about the build is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["spkframe*"]), *find_packages("plugins"), "spkframe_recipes"],
    package_dir={
        **{name: f"plugins/{name}" for name in find_packages("plugins", exclude=["*.*"])},
        "spkframe": "spkframe",
        "spkframe_recipes": "recipes",
    },
)
