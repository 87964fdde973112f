"""The itemset search: prefix-preserving closure extension, as in Uno's LCM.

A node of the search is a pattern with its rows: the transactions that hold it, cut down to the items that
still matter, with equal ones merged. Its items are of three sorts:

- candidates, which may extend it;
- perfect items, which are in all of its rows. They join the pattern, or for kind frequent, any subset does;
- passed items, which other branches add. If one is in all of a node's rows, that branch finds the same
  closure, so the node is dropped. Thus each closed set is met exactly once.

Extending by a candidate leaves the more frequent candidates as the child's, and passes the others.
Rows are lists of items (`lists`) until at most 64 items matter, then bit masks (`masks`). `tree` walks the
nodes, and `passes` makes the root of a window that is too large to hold.
"""
