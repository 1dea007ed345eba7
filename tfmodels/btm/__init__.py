"""The Biterm Topic Model: Numba kernels, fitted parameters and coherence."""
