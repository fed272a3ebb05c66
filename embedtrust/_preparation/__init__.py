"""From raw columns to features: valid values, logs and scaling, gaps, and error bars."""

from embedtrust._preparation._agreement import check_outputs
from embedtrust._preparation._cells import GeneScales, LatentRule, ReferenceCells
from embedtrust._preparation._donors import TOO_LITTLE, Donors
from embedtrust._preparation._errors import ErrorDraws
from embedtrust._preparation._functions import Functions
from embedtrust._preparation._steps import Steps
from embedtrust._preparation._transformers import flattened, followed_by
from embedtrust._preparation._valid import Cells, Checked, ValidValues, code_limits, is_code
