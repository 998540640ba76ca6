"""A pass of one's own. Load it with `--load-python-passes`."""

from mosaic_opt import option, register_pass


@register_pass("count-ops", on="func.func")
class CountOps:
    """Print how many of a function's top-level ops are from one dialect."""

    dialect: str = option("tpu", "The dialect to count")

    def run(self, function):
        names = [op.operation.name for block in function.regions[0] for op in block]
        count = sum(name.startswith(f"{self.dialect}.") for name in names)
        print(f"// {function.attributes['sym_name'].value} has {count} {self.dialect} ops")
