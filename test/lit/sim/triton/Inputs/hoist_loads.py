from mosaic_opt import register_pass


@register_pass("hoist-loads", on="tt.func")
class HoistLoads:
    """Move each load above the first store, which is wrong where the two have the same address."""

    def run(self, function):
        ops = [op.operation for op in function.regions[0].blocks[0]]
        first_store = next(op for op in ops if op.name == "tt.store")
        for op in ops:
            if op.name == "tt.load":
                op.move_before(first_store)
