"""The one way from stored blocks to what a question counts.

    blocks ─► records of the interval ─► baskets ─► sequences or sessions ─► where ─► over ─► chunks

`Scan` drives that. A chunk is `Columns` of whole transactions. A window that fits in memory is one chunk,
which is kept. A larger one is decoded again for each pass, a block or a round of ids at a time.
"""
