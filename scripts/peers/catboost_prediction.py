"""CatBoost's side of scripts/table_prediction_speed.py. Columns are given by position, the target first.

python catboost_prediction.py MODEL HEADER_LINES train CSV TASK COLUMN...
python catboost_prediction.py MODEL HEADER_LINES predict CSV OUTPUT COLUMN...
"""

import sys

import catboost
import pandas as pd

path, header_lines, action, data, argument, *positions = sys.argv[1:]
target, *inputs = map(int, positions)
table = pd.read_csv(data, header=None, skiprows=int(header_lines), skipinitialspace=True)
categories = table[inputs].select_dtypes(exclude="number").columns.tolist()
x = table[inputs].fillna(dict.fromkeys(categories, "")).rename(columns=str)
if action == "train":
    kind = catboost.CatBoostRegressor if argument == "regression" else catboost.CatBoostClassifier
    model = kind(verbose=False, allow_writing_files=False)
    model.fit(x, table[target], cat_features=list(map(str, categories))).save_model(path)
else:
    model = catboost.CatBoost().load_model(path)
    answers = model.predict(x, "Probability" if len(model.classes_) else "RawFormulaVal")
    pd.DataFrame(answers).to_csv(argument, index=False)
