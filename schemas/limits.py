"""The limits on messages. Past one, a transaction is a dead letter and a request gets an error."""

MAX_BASKET_ITEMS = 10_000
MAX_ITEM_BYTES = 1024
MAX_NESTING = 1000
MAX_ID_LENGTH = 256
MAX_REQUEST_BYTES = 1_000_000
MAX_TIMEOUT_S = 600
MAX_PATTERNS = 2_000_000
MAX_REPLY_BYTES = 256 << 20
MAX_WATCHES = 100
MAX_WATCH_BYTES = 8000
MAX_WATCH_RESULTS = 1000
LEAST_WATCH_EVERY_S = 1

# Kafka's default limit on a record is just under 1,000,000 bytes. The rest is for its key and headers.
MAX_RECORD_BYTES = 950_000
