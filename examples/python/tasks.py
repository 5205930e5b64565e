"""Two contexts share the cores; a Python function and a built-in kernel work on the same NumPy array."""

import numpy as np
import smlease as sl

runtime = sl.Runtime(gpus=0, opencl=0)
front = runtime.context("front", cpus="all", lends=True)
back = runtime.context("back", borrows=True)

ones, total = np.ones(1000, np.float32), np.zeros(1000, np.float32)
with runtime.array(ones) as x, runtime.array(total) as y:
    back.submit(sl.axpy, 3.0, sl.read(x), sl.read_write(y))
    front.submit(lambda values: np.square(values, out=values), sl.read_write(y))
assert (total == 9).all()
print(total[:3])
