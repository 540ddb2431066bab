"""The reasoning. Code finds the evidence, the model writes, code checks."""
