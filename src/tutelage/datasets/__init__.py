"""Small tables of related tasks, to try things on. None needs a download."""

from tutelage.datasets.digits import load_digit_pairs
from tutelage.datasets.toys import make_toy_one, make_toy_two

__all__ = ["load_digit_pairs", "make_toy_one", "make_toy_two"]
