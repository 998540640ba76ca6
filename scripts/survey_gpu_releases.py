"""Writes `serde/gpu/releases.json`, as `survey_releases.py` does for the TPU.

Usage: survey_gpu_releases.py PYTHON..., with one Python for each release, oldest first.
"""

import sys

from survey_releases import ask_release, example_files, op_names, write_table

from mosaic_opt.core.version import version_numbers
from mosaic_opt.mlir.dialects import mosaic_gpu
from mosaic_opt.serde.framework.features import SMALL_FLOATS
from mosaic_opt.serde.gpu import drift, features, versions

DIALECTS = ("arith", "cf", "func", "gpu", "llvm", "math", "memref", "nvvm", "scf", "ub", "vector")
FIRST_WITH_COMMIT_INTRINSICS = "0.12.1"
"""Only a GPU could tell whether a release compiles these. This is the first that uses them."""


def example_texts():
    """Returns an example of each type and attribute, by feature."""
    examples = [cls.example for cls in vars(mosaic_gpu).values() if hasattr(cls, "example")]
    examples += ["!mosaic_gpu.barrier<orders_tensor_core = true>", *SMALL_FLOATS]
    found = {feature: text for text in examples for feature in features.of_text(text)}
    return found | {features.NEWER_REDUCTION_KIND: "#nvvm<reduction_kind add>"}


def main(*pythons):
    older_names = (*versions.SHARED_SINCE, *drift.SHARED_WITH_NO_VERSION)
    questions = {
        "backend": "gpu",
        "ops": [
            *op_names(DIALECTS),
            "builtin.unrealized_conversion_cast",
            *(f"{name}.shared" for name in older_names),
        ],
        "texts": example_texts(),
        "files": example_files(),
        "idioms": {},
        "versions": list(range(1, drift.MOSAIC_GPU.latest + 1)),
    }
    answers = dict(ask_release(python, questions) for python in pythons)
    for name, own in answers.items():
        # The attributes of ops that we do not know could never be asked for.
        own["known"] = {
            x
            for x in own["known"]
            if " " not in x or x.split()[0] in questions["ops"] or x in questions["files"]
        }
        if version_numbers(name) >= version_numbers(FIRST_WITH_COMMIT_INTRINSICS):
            own["known"].add(features.COMMITS_BY_INTRINSIC)
        if "nvvm.mbarrier.test.wait scope" in own["known"]:  # One release gained both.
            own["known"].add(features.NEWER_BARRIER_FORMS)
    write_table("gpu", answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
