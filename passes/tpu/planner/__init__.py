"""Plans the vreg ops that move elements to given positions.

| Module | Job |
|---|---|
| `planner` | From a pattern to a plan. It opens with a worked example |
| `subelements` | Packed elements: moves them with their words, or unpacks and packs them again |
| `routes` | Whole words: chooses between moving them directly, in two stages, or by a transpose |
| `words` | The direct move of whole words: rotates, gathers and blends |
| `tables` | Constant masks, and constant vregs of indices |
| `plans` | `Plan`, the list of ops that all of these add to |
| `vreg_ops` | The text of vreg types and common ops, for plans and for the lowering's builder |
"""
