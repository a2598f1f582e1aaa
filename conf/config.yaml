# Every run starts from here. `svmlab train --cfg` prints the result of any overrides.
defaults:
  - _self_
  - data: digits
  - split: stratified
  - preprocess: standardize
  - kernel: rbf
  - backend: auto
  - strategy: ovo
  - evaluation: default
  - tracking: local
  - experiment: null
  - sweep: null
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

C: 1.0              # the price of a margin violation; inf is the hard margin
intercept: null     # free, penalized or none; null suits the strategy and backend
class_weight: null  # balanced, or {name: weight}
probability: false  # calibrate class probabilities on out-of-fold scores
seed: 0
n_jobs: null        # threads; null is every core
memory_mb: 1000     # for kernel values, over all threads
expect: {}          # metric: [low, high]; a run outside them exits with 1

tune:               # read by `svmlab tune` alone
  C: null           # the values to try; null suits the data
  gamma: null
  grid: {}          # more kernel parameters, such as {degree: [2, 3]}
  cv: 5             # stratified folds, or a splitter: {_target_: sklearn.model_selection.KFold}
  scoring: accuracy # any scikit-learn scorer
  search: auto      # from 5,000 rows, climb the axes left at null; grid tries every point
  budget: null      # the most seconds to search for
  halving: false    # drop poor points early, on a part of the rows
  scheduler: null   # a Dask scheduler's address

hydra:              # MLflow keeps each run's files, so Hydra writes only a launcher's logs
  output_subdir: null
  job:
    chdir: false
  sweep:
    dir: mlruns/launcher/${now:%Y%m%d-%H%M%S}
  sweeper:
    params: {}      # KEY: a,b,c makes the run a sweep
