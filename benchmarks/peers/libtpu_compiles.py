"""Compiles kernels with libtpu, ahead of time. Start it by `measure.ask_libtpu`, which is offline.

Reads a JSON list of jobs from stdin, and prints a line for each: `ok`, or the error.
"""

import base64
import json
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
from jax.experimental import topologies

TYPES = {"f32": jnp.float32, "bf16": jnp.bfloat16, "i32": jnp.int32, "i8": jnp.int8}
TOPOLOGIES = {"v5e": "v5e:2x2", "v6e": "v6e:2x2"}


def compile_job(job):
    """Wraps a serialized kernel in a custom call, and compiles that for the job's chip."""
    (device, *_) = topologies.get_topology_desc(TOPOLOGIES[job["chip"]], "tpu").devices
    sharding = jax.sharding.make_single_device_sharding(device)

    def parse_types(types, **placement):
        """Reads types such as `8x128xf32`."""
        parts = [type.split("x") for type in types]
        return [
            jax.ShapeDtypeStruct(tuple(map(int, sizes)), TYPES[element], **placement)
            for *sizes, element in parts
        ]

    config = {
        "body": base64.b64encode(Path(job["file"]).read_bytes()).decode(),
        "serialization_format": 1,
        "needs_layout_passes": not job.get("is_lowered"),
    }
    kernel = jax.ffi.ffi_call(
        "tpu_custom_call",
        parse_types(job["outputs"]),
        custom_call_api_version=2,
        legacy_backend_config=json.dumps({"custom_call_config": config}),
    )
    inputs = parse_types(job["inputs"], sharding=sharding)
    jax.jit(kernel, out_shardings=sharding).lower(*inputs).compile()


for job in json.load(sys.stdin):
    try:
        compile_job(job)
        print("ok")
    except jax.errors.JaxRuntimeError as error:
        print(" ".join(str(error).split()))
