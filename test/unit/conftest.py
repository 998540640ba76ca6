from hypothesis import settings

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=150)
settings.register_profile("long", database=None, deadline=None, max_examples=20_000)
settings.load_profile("quick")
