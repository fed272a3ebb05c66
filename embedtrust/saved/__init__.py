"""A fitted model as one file, and the way from new rows' raw columns to their results."""

from embedtrust.saved._columns import FeatureNames
from embedtrust.saved._fitted import Part, model_fields
from embedtrust.saved._inputs import Inputs, NewRows
from embedtrust.saved._lines import result_lines
from embedtrust.saved._model import SavedModel, load_model, load_predictor, save_model
from embedtrust.saved._predictor import Answers, Predictor
