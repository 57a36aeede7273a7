"""Compile pointwise PyTensor expressions, with their derivatives, to vector machine code.

``pointwise`` is the way in. ``tape`` flattens an expression, ``lower`` turns the tape and its
reverse pass into the instructions of ``lanes``, by the ``rules`` for each operation and the
functions of ``vecmath``, and ``machine`` assembles them. ``cache`` keeps the result on disk.
"""
