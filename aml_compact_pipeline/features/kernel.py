"""How the feature kernels are compiled."""

from numba import njit

# Kernels release the GIL and run on a plain thread pool, so numba starts no OpenMP or TBB runtime beside
# the boosters'. They allocate nothing, which lets `_nrt=False` drop the atomic reference counts that
# threads would contend for. There is no fastmath, since results must agree bit for bit.
#
# numba's cache watches only a kernel's own file: after editing a kernel that another file calls,
# delete this package's __pycache__.
kernel = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
