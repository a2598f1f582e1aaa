uri: null           # null is MLFLOW_TRACKING_URI if set, else SQLite in mlruns/
experiment: svmlab
run_name: null      # null names the run by its settings
