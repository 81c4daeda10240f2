"""The option `within`: the fewest examples that put enough posterior mass near the target."""
