"""Maths: numbers and formulas, stated in a box or in prose."""
