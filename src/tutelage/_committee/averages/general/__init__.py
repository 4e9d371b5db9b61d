"""The general method: averages of any rule, from its own functions on weighted examples."""
