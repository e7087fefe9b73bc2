"""A student's own kNN: its shapes, the definition, the usual mistakes, and the diagnosis."""

# How two lines of a diagnosis start. A build warns of the first, and does not print the second.
FAILED = "未通过（"
ADVICE = "提醒（不印入报告）："
