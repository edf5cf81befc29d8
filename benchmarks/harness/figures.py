"""Printing what a run of the service measured."""

from collections.abc import Mapping


def print_figures(figures: Mapping[str, object]) -> None:
    for name, value in figures.items():
        print(f"{name.replace('_', ' '):32}", f"{value:.3f}" if isinstance(value, float) else value)
