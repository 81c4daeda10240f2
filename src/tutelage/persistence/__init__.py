"""The model file: its archive, its declared schema, and the migrations between formats.

Everything here is plain data, and knows nothing of the classes in memory.
"""
