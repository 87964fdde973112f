"""The headers of a request's record. Those that start with `kafka_` are Spring's."""

CORRELATION_ID = "kafka_correlationId"
TRACE_PARENT = "traceparent"
REPLY_TOPIC = "kafka_replyTopic"
REPLY_PARTITION = "kafka_replyPartition"

ECHOED = (CORRELATION_ID, TRACE_PARENT)
