"""Which of a map's islands are real: find them, test each gap, merge, and mark broken rows."""

from embedtrust.reliability.islands._audit import IslandAudit
from embedtrust.reliability.islands._broken import OFF_MAP, BrokenRule
from embedtrust.reliability.islands._groups import PAIR_COLUMNS
