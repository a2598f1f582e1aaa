"""SMO on an NVIDIA GPU. These modules import CuPy, so only `backends.cuda` imports them, on use.

`gpu` holds the card, `points` computes blocks of K, and `smo.cu` has the steps. `smo` launches
them on many problems at once, and `held_out` tests the solutions where they lie.
"""
