"""How a label depends on its latent value: the protocol, and one module for each likelihood.

Inference calls the protocol and never asks which likelihood it has.
"""
