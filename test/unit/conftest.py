import os

from hypothesis import settings

os.environ["JAX_NUM_CPU_DEVICES"] = "4"

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=150)
settings.register_profile("long", database=None, deadline=None, max_examples=20_000)
settings.load_profile("quick")
