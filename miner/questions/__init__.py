"""The questions that a window answers. Each reads it through a `Scan`, and returns `Results`.

- `support` divides time into `steps`.
- `rules` has `rule_search` mine itemsets in rounds, and `rule_lists` judge their rules.
- `compare` takes its other side from `baselines`. `changes` tests differences, and `findings` drops repeats.
- `itemsets`, `sequences`, `funnel` and `recommend` are one module each.

They share `data` (what can be asked), `estimates`, `ratios`, `significance`, `notes`, and `results`
with their `columns`.
"""
