# @package _global_
# Every linear solver on one problem.
hydra:
  sweeper:
    params:
      backend: smo,coordinate,cvxpy,primal,dual_gradient,perceptron
      kernel: linear
