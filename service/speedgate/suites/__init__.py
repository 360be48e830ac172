"""The built-in suites. They import torch, so only measuring processes load them."""
