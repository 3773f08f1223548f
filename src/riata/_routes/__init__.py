"""The ways from checked input to solutions, and the choice among them."""
