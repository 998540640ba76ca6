"""A kernel that libtpu refuses by itself, and compiles after our lowering. It needs no TPU.

pip install 'jax[tpu]'; unshare --net --map-root-user python examples/rescue.py
"""

import os

# libtpu would ask a cloud metadata server what machine this is.
os.environ |= {
    "TPU_SKIP_MDS_QUERY": "1",
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "TPU_WORKER_ID": "0",
    "JAX_PLATFORMS": "cpu",
}

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental import topologies

import mosaic_opt


def regroup(x_ref, out_ref):
    out_ref[...] = x_ref[...].reshape(out_ref.shape)


def program(x):
    return pl.pallas_call(regroup, out_shape=jax.ShapeDtypeStruct((25, 48), x.dtype))(x)


def compile_for_v5e():
    device = topologies.get_topology_desc("v5e:2x2", "tpu").devices[0]
    mesh = jax.sharding.Mesh(np.array([device]), "chip")
    where = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
    jax.jit(program).lower(jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=where)).compile()


x = np.arange(1200, dtype=np.float32).reshape(12, 100)
try:
    compile_for_v5e()
    print("libtpu alone compiles it")
except Exception as error:
    print("libtpu alone:", str(error).splitlines()[0])

with mosaic_opt.experimental_lowering("v5e"):
    compile_for_v5e()
    (kernel,) = mosaic_opt.jax_kernels(program, x)
print("With our lowering, libtpu compiles it.")

results = mosaic_opt.run(kernel, {"in0": x, "out0": np.zeros((25, 48), np.float32)})
print("Simulated, it is right:", np.array_equal(results["out0"], x.reshape(25, 48)))
