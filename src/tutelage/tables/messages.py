"""The wording that the teaching command shares with the rest."""

from tutelage._words import counted, listed, quoted, suggestion

__all__ = ["counted", "listed", "quoted", "suggestion"]
