"""Pure functions from samples to intervals and verdicts. docs/method.md explains them."""
