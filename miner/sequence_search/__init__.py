"""The sequence search: SMBR's first-position table and bit table, mined depth first.

A node of the search is a pattern with a row for each sequence that holds it. A row has the pattern's ends:
the positions at which its last element can lie. A child adds one item, in one of two ways:

- a sequence extension opens an element, at a position within reach of an end;
- an item extension joins the last element, at any end. Its item is above those already there.

`shape` says what an element is, `table` lays the sequences out, `nodes` makes children, `filters` drops the
rows that lead to nothing asked for, and `search` walks the tree. A pattern is tested for being closed or
maximal by `insertions`, by `neighbours` if its elements must be adjacent, or under a gap by `containment`.

Where every element is one of not too many items, `strings` finds the frequent patterns without the table.
"""
