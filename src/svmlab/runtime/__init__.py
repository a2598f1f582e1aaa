"""What every fit runs on: threads, progress, compilation, and the estimates of cost."""
